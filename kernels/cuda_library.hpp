#pragma once

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolver_common.h>

#include <memory>
#include <type_traits>

#include "core/shared_library.hpp"

// What the callers of CUDA's math libraries share.
namespace shakedown::kernels {

// Loads libNAME.so.MAJOR, from the toolkit's own directory if the loader does not find it.
SharedLibrary load_cuda_library(const char* name, int major);

// Unless `status` is zero, throws NotRun if memory ran out and else Error.
void check_status(const char* library, int status, bool out_of_memory, const char* action);

inline void check(cudaError_t status, const char* action) { check_status("CUDA", status, false, action); }
inline void check(cublasStatus_t status, const char* action) {
  check_status("cuBLAS", status, status == CUBLAS_STATUS_ALLOC_FAILED, action);
}
inline void check(cufftResult status, const char* action) {
  check_status("cuFFT", status, status == CUFFT_ALLOC_FAILED, action);
}
inline void check(cusolverStatus_t status, const char* action) {
  check_status("cuSOLVER", status, status == CUSOLVER_STATUS_ALLOC_FAILED, action);
}

// Calls create(&handle, arguments...), and destroy(handle) when the last copy goes.
template <typename Handle, typename Create, typename Destroy, typename... Arguments>
std::shared_ptr<std::remove_pointer_t<Handle>> make_handle(Create create, Destroy destroy,
                                                           Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), "start");
  return {handle, destroy};
}

}  // namespace shakedown::kernels
