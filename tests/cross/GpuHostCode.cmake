# A cross build has no CUDA libraries to link. Given the toolkit's headers, it still compiles the code that calls them.
set(SHAKEDOWN_CUDA_HEADERS "" CACHE PATH "CUDA's include folder, for a build without CUDA")
if(SHAKEDOWN_HAS_CUDA OR NOT SHAKEDOWN_CUDA_HEADERS)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp ${PROJECT_SOURCE_DIR}/kernels/*.cpp)
list(FILTER sources INCLUDE REGEX "/(src/gpu|kernels)/|_(gpu|nccl)\\.cpp$")
set(has_nccl 1)
if(NOT EXISTS ${SHAKEDOWN_CUDA_HEADERS}/nccl.h)
  message(STATUS "No nccl.h among CUDA's headers: leaving out the code that calls NCCL")
  set(has_nccl 0)
  list(FILTER sources EXCLUDE REGEX "_nccl\\.cpp$")
endif()

add_library(shakedown_gpu_host_code OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(shakedown_gpu_host_code PRIVATE nlohmann_json::nlohmann_json fmt::fmt)
target_include_directories(shakedown_gpu_host_code PRIVATE $<TARGET_PROPERTY:shakedown_settings,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(shakedown_gpu_host_code SYSTEM PRIVATE ${SHAKEDOWN_CUDA_HEADERS})
target_compile_options(shakedown_gpu_host_code PRIVATE $<TARGET_PROPERTY:shakedown_settings,INTERFACE_COMPILE_OPTIONS> -O0)
target_compile_definitions(shakedown_gpu_host_code PRIVATE SHAKEDOWN_HAS_CUDA=1 SHAKEDOWN_HAS_NCCL=${has_nccl}
                           SHAKEDOWN_CUDA_LIBRARY_DIR="")
