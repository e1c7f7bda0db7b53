# The simulator's switches, which the unit tests' fleets use too.
add_library(shakedown_fat_tree STATIC sim/fat_tree.cpp)
target_link_libraries(shakedown_fat_tree PUBLIC shakedown_core)

if(SHAKEDOWN_HAS_NCCL)
  include(sim/Simulator.cmake)
endif()

include(fuzz/Fuzzers.cmake)
include(cluster/Mpich.cmake)
include(cross/GpuHostCode.cmake)

find_package(GTest)
if(NOT GTest_FOUND)
  message(STATUS "No GoogleTest: leaving out the tests")
  return()
endif()

shakedown_sources(unit_sources tests/unit)
add_executable(unit-tests ${unit_sources} ${PROJECT_SOURCE_DIR}/src/cli/live_findings.cpp)
target_link_libraries(unit-tests PRIVATE shakedown_plan shakedown_judge shakedown_report shakedown_import shakedown_run
                      shakedown_suites shakedown_platform shakedown_fat_tree $<TARGET_NAME_IF_EXISTS:shakedown_kernels> GTest::gtest_main)
# Optimising test bodies costs more time than it saves.
target_compile_options(unit-tests PRIVATE -O0)
add_test(NAME unit COMMAND unit-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Linked twice as well: tests/cluster/rdma-guests runs the one on Soft-RoCE, and the other holds the fake to it.
if(SHAKEDOWN_HAS_VERBS)
  shakedown_sources(rdma_test_sources tests/rdma)
  add_library(shakedown_rdma_tests OBJECT ${rdma_test_sources})
  target_link_libraries(shakedown_rdma_tests PUBLIC shakedown_rdma GTest::gtest_main)
  target_compile_options(shakedown_rdma_tests PRIVATE -O0)
  add_executable(rdma-tests)
  target_link_libraries(rdma-tests PRIVATE shakedown_rdma_tests shakedown_platform $<TARGET_NAME_IF_EXISTS:shakedown_kernels>)
  if(SHAKEDOWN_HAS_NCCL)
    add_executable(rdma-tests-sim)
    target_link_libraries(rdma-tests-sim PRIVATE shakedown_rdma_tests shakedown_fakes)
    add_test(NAME rdma-simulated COMMAND rdma-tests-sim)
    add_test(NAME roce-simulated COMMAND rdma-tests-sim)
    set_property(TEST roce-simulated PROPERTY ENVIRONMENT SHAKEDOWN_SCENARIO=${PROJECT_SOURCE_DIR}/tests/rdma/roce.json)
  endif()
endif()

if(NOT SHAKEDOWN_HAS_NCCL)
  return()
endif()

# The same contract tests are linked twice, so that the fakes stay honest.
shakedown_sources(gpu_test_sources tests/gpu)
add_library(shakedown_gpu_tests OBJECT ${gpu_test_sources})
target_link_libraries(shakedown_gpu_tests PUBLIC shakedown_suites GTest::gtest_main)
target_compile_options(shakedown_gpu_tests PRIVATE -O1)
add_executable(gpu-tests)
target_link_libraries(gpu-tests PRIVATE shakedown_gpu_tests shakedown_platform shakedown_kernels)
add_executable(gpu-tests-sim)
target_link_libraries(gpu-tests-sim PRIVATE shakedown_gpu_tests shakedown_fakes)
add_test(NAME gpu COMMAND gpu-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME gpu-simulated COMMAND gpu-tests-sim WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

include(bench/Benchmarks.cmake)
