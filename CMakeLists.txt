cmake_minimum_required(VERSION 3.22)
project(Shakedown VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

option(SHAKEDOWN_TESTS "Build the tests and the simulator" ON)
option(SHAKEDOWN_WERROR "Treat warnings as errors" OFF)

add_link_options(LINKER:--as-needed)

include(Compiler)
include(Dependencies)
include(Modules)

# The edges below are those of docs/architecture.md. tests/e2e/test_architecture.py checks the includes.
shakedown_module(core src/core nlohmann_json::nlohmann_json fmt::fmt ${CMAKE_DL_LIBS})
shakedown_module(model src/model shakedown_core)
shakedown_module(journal src/journal shakedown_model Threads::Threads)
target_link_libraries(shakedown_journal PRIVATE $<$<BOOL:${SHAKEDOWN_HAS_SIMDJSON}>:simdjson::simdjson>)
target_compile_definitions(shakedown_journal PRIVATE SHAKEDOWN_HAS_SIMDJSON=$<BOOL:${SHAKEDOWN_HAS_SIMDJSON}>)
shakedown_module(plan src/plan shakedown_model)
shakedown_module(judge src/judge shakedown_model)
shakedown_module(report src/report shakedown_model)
shakedown_module(import src/import shakedown_model)
shakedown_module(topology topology shakedown_model PkgConfig::hwloc Threads::Threads)
shakedown_module(run src/run shakedown_journal shakedown_topology MPI::MPI_CXX)
shakedown_module(rdma src/rdma shakedown_topology)
shakedown_module(suites src/suites shakedown_model shakedown_rdma shakedown_topology)
set_property(SOURCE src/suites/rdma/rdma.cpp src/suites/soak/nic_load.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             SHAKEDOWN_HAS_VERBS=$<BOOL:${SHAKEDOWN_HAS_VERBS}>)
shakedown_module(cli src/cli shakedown_plan shakedown_judge shakedown_report shakedown_import shakedown_run
                 shakedown_suites CLI11::CLI11)
if(SHAKEDOWN_HAS_CUDA)
  # Neither the CUDA runtime nor the kernels are linked here: each executable brings the real or the fake ones.
  shakedown_module(gpu src/gpu shakedown_model shakedown_cuda_headers)
  target_link_libraries(shakedown_rdma PUBLIC shakedown_gpu)
  target_link_libraries(shakedown_suites PUBLIC shakedown_gpu)
  shakedown_kernels()
endif()
include(MathLibraries)
include(EmbedAssets)
include(Platforms)
include(Version)

add_library(shakedown_platform OBJECT src/platform/real.cpp)
target_link_libraries(shakedown_platform PUBLIC shakedown_core)

add_executable(shakedown src/main.cpp)
target_link_libraries(shakedown PRIVATE shakedown_cli shakedown_platform $<TARGET_NAME_IF_EXISTS:shakedown_kernels>)

add_custom_target(programs DEPENDS shakedown)

include(Install)

if(SHAKEDOWN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
