# shakedown-mpich is the program built with MPICH, for tests. Only the code that uses MPI is compiled again.
pkg_check_modules(mpich QUIET IMPORTED_TARGET mpich)
if(NOT mpich_FOUND)
  message(STATUS "No MPICH: leaving out the tests with it")
  return()
endif()

shakedown_sources(run_sources src/run)
add_library(shakedown_run_mpich OBJECT ${run_sources} ${PROJECT_SOURCE_DIR}/src/cli/version.cpp)
get_target_property(run_libraries shakedown_run LINK_LIBRARIES)
list(REMOVE_ITEM run_libraries MPI::MPI_CXX)
target_link_libraries(shakedown_run_mpich PUBLIC PkgConfig::mpich ${run_libraries}
                      $<TARGET_NAME_IF_EXISTS:shakedown_cuda_headers>)
target_compile_definitions(shakedown_run_mpich PRIVATE MPICH_SKIP_MPICXX SHAKEDOWN_VERSION="${PROJECT_VERSION}"
                           SHAKEDOWN_COMMIT="test")
target_compile_options(shakedown_run_mpich PRIVATE -O0)
set_target_properties(shakedown_run_mpich PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# These objects and MPICH come first, so the linker takes nothing from shakedown_run or the other MPI.
add_executable(shakedown-mpich ${PROJECT_SOURCE_DIR}/src/main.cpp)
target_link_libraries(shakedown-mpich PRIVATE shakedown_run_mpich PkgConfig::mpich shakedown_cli shakedown_platform
                      $<TARGET_NAME_IF_EXISTS:shakedown_kernels>)
set_target_properties(shakedown-mpich PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
