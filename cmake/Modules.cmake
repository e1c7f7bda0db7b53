add_library(shakedown_settings INTERFACE)
target_include_directories(shakedown_settings INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_compile_definitions(shakedown_settings INTERFACE
  SHAKEDOWN_HAS_CUDA=$<BOOL:${SHAKEDOWN_HAS_CUDA}> SHAKEDOWN_HAS_NCCL=$<BOOL:${SHAKEDOWN_HAS_NCCL}>)
# Designated initializers leave most members at their defaults on purpose.
target_compile_options(shakedown_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${SHAKEDOWN_WERROR}>>:-Werror>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC bug 105651: g++ 12 sees overlapping copies in ordinary std::string code.
  target_compile_options(shakedown_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  # Notes on how g++ 9 passed pairs of floats, and no code of ours is built with that.
  target_compile_options(shakedown_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi>)
endif()

# Lists a directory's .cpp files. *_gpu.cpp needs the CUDA Toolkit, *_nccl.cpp nccl.h as well,
# *_verbs.cpp and *_verbs_gpu.cpp infiniband/verbs.h, and *_simdjson.cpp simdjson.
function(shakedown_sources result directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${directory}/*.cpp)
  if(NOT SHAKEDOWN_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "_gpu\\.cpp$")
  endif()
  if(NOT SHAKEDOWN_HAS_NCCL)
    list(FILTER sources EXCLUDE REGEX "_nccl\\.cpp$")
  endif()
  if(NOT SHAKEDOWN_HAS_VERBS)
    list(FILTER sources EXCLUDE REGEX "_verbs(_gpu)?\\.cpp$")
  endif()
  if(NOT SHAKEDOWN_HAS_SIMDJSON)
    list(FILTER sources EXCLUDE REGEX "_simdjson\\.cpp$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# shakedown_module(NAME DIRECTORY LIBRARIES...) makes the static library shakedown_NAME.
function(shakedown_module name directory)
  shakedown_sources(sources ${directory})
  add_library(shakedown_${name} STATIC ${sources})
  target_link_libraries(shakedown_${name} PUBLIC shakedown_settings ${ARGN})
endfunction()

# The device code, the calls into CUDA's math libraries and the CUDA runtime: what the simulator replaces.
function(shakedown_kernels)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.cu ${PROJECT_SOURCE_DIR}/kernels/*.cpp)
  add_library(shakedown_kernels OBJECT ${sources})
  target_compile_options(shakedown_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>"
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${SHAKEDOWN_WERROR}>>:--Werror=all-warnings>")
  # Only code for exactly this chip reaches Hopper's fp8 multipliers.
  if(CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)90(-real)?(;|$)")
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/kernels/screen_sms.cu APPEND PROPERTY COMPILE_OPTIONS
                 "-gencode=arch=compute_90a,code=sm_90a")
  endif()
  target_link_libraries(shakedown_kernels PUBLIC shakedown_core shakedown_cuda_headers CUDA::cudart_static)
endfunction()
