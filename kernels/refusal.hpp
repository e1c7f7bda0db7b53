#pragma once

#include <cuda_runtime_api.h>

namespace shakedown::kernels {

// Whether CUDA turned a call down for its arguments or a missing feature, which a healthy GPU does too.
constexpr bool is_refusal(cudaError_t status) {
  switch (status) {
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorHostMemoryAlreadyRegistered:
    case cudaErrorNotPermitted:
    case cudaErrorNotSupported:
      return true;
    default:
      return false;
  }
}

inline constexpr const char* fix_for_refusal =
    "report this, with the output of `shakedown --version` and nvidia-smi";

}  // namespace shakedown::kernels
