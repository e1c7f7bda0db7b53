# OpenBLAS, LAPACKE, FFTW and CUDA's math libraries are loaded at run time, so none of them is linked.

option(SHAKEDOWN_FFTW "Time the CPU's FFT with FFTW, which is under the GPL, where fftw3.h is found" ON)
find_path(FFTW_INCLUDE_DIR fftw3.h HINTS ENV FFTW_ROOT ENV FFTW_DIR PATH_SUFFIXES include)
if(SHAKEDOWN_FFTW AND FFTW_INCLUDE_DIR)
  set_property(SOURCE src/suites/compute/cpu_libraries.cpp APPEND PROPERTY COMPILE_DEFINITIONS SHAKEDOWN_HAS_FFTW)
  target_include_directories(shakedown_suites SYSTEM PRIVATE ${FFTW_INCLUDE_DIR})
else()
  message(STATUS "No FFTW: the CPU's FFT will be reported as not applicable")
endif()

# The loops must be vectorised whatever the build type, or a CPU would look slower than it is.
set_property(SOURCE src/suites/compute/cpu_loops.cpp src/suites/memory/streams.cpp APPEND PROPERTY COMPILE_OPTIONS -O3)

# Arm's compilers fuse a product with a sum by default, and the results that we check against would then round
# otherwise than on x86-64. The loops that are timed may fuse.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  target_compile_options(shakedown_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
  set_property(SOURCE src/suites/compute/cpu_loops.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
endif()

if(SHAKEDOWN_HAS_CUDA)
  # Where to look when the loader's own path lacks them.
  set_property(SOURCE kernels/math_libraries.cpp APPEND PROPERTY COMPILE_DEFINITIONS
               SHAKEDOWN_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()
