find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NVML_HOME PATH_SUFFIXES include)
if(NVML_INCLUDE_DIR)
  add_library(nvml_abi_check OBJECT nvml_abi_check.cpp)
  target_link_libraries(nvml_abi_check PRIVATE shakedown_settings)
  target_include_directories(nvml_abi_check SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_compile_options(nvml_abi_check PRIVATE -Wno-deprecated-declarations)
else()
  message(STATUS "No nvml.h: our NVML declarations go unchecked. The health checks are built all the same.")
endif()

shakedown_sources(sim_sources tests/sim)
list(FILTER sim_sources EXCLUDE REGEX "/(fat_tree|main)\\.cpp$")
add_library(shakedown_fakes OBJECT ${sim_sources})
target_link_libraries(shakedown_fakes PUBLIC shakedown_fat_tree shakedown_suites MPI::MPI_CXX)
foreach(call dlopen hwloc_topology_load hwloc_topology_set_xmlbuffer hwloc_set_cpubind hwloc_get_cpubind hwloc_set_area_membind
             hwloc_get_area_memlocation)
  target_link_options(shakedown_fakes INTERFACE LINKER:--wrap=${call})
endforeach()
# The fakes of libraries that are loaded at run time are looked up in the executable itself.
target_link_options(shakedown_fakes INTERFACE LINKER:--export-dynamic)

add_executable(shakedown-sim sim/main.cpp)
target_link_libraries(shakedown-sim PRIVATE shakedown_cli shakedown_fakes)
add_dependencies(programs shakedown-sim)
