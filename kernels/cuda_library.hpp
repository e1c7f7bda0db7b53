#pragma once

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolver_common.h>

#include <memory>
#include <type_traits>

#include "core/shared_library.hpp"
#include "kernels/refusal.hpp"

// What the callers of CUDA's math libraries share.
namespace shakedown::kernels {

// Loads libNAME.so.MAJOR, from the toolkit's own directory if the loader does not find it.
SharedLibrary load_cuda_library(const char* name, int major);

// Unless `status` is zero, throws NotRun if memory ran out, Error if the call was refused, and else
// HardwareFault.
void check_status(const char* library, int status, bool out_of_memory, bool refused, const char* action);

inline void check(cudaError_t status, const char* action) {
  check_status("CUDA", status, status == cudaErrorMemoryAllocation, is_refusal(status), action);
}
inline void check(cublasStatus_t status, const char* action) {
  const bool refused = status == CUBLAS_STATUS_INVALID_VALUE || status == CUBLAS_STATUS_NOT_SUPPORTED ||
                       status == CUBLAS_STATUS_ARCH_MISMATCH;
  check_status("cuBLAS", status, status == CUBLAS_STATUS_ALLOC_FAILED, refused, action);
}
inline void check(cufftResult status, const char* action) {
  const bool refused =
      status == CUFFT_INVALID_VALUE || status == CUFFT_INVALID_SIZE || status == CUFFT_NOT_SUPPORTED;
  check_status("cuFFT", status, status == CUFFT_ALLOC_FAILED, refused, action);
}
inline void check(cusolverStatus_t status, const char* action) {
  const bool refused = status == CUSOLVER_STATUS_INVALID_VALUE || status == CUSOLVER_STATUS_NOT_SUPPORTED ||
                       status == CUSOLVER_STATUS_ARCH_MISMATCH;
  check_status("cuSOLVER", status, status == CUSOLVER_STATUS_ALLOC_FAILED, refused, action);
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
