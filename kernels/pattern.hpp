#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "core/pattern.hpp"

// `memory` is aligned to 16 bytes, and may be on this GPU or mapped from the host.
namespace shakedown::kernels {

cudaError_t fill_pattern(void* memory, std::size_t bytes, Pattern pattern, cudaStream_t stream);
// Adds what differs to `mismatch`, which is on the GPU.
cudaError_t compare_pattern(const void* memory, std::size_t bytes, Pattern pattern, Mismatch* mismatch,
                            cudaStream_t stream);

}  // namespace shakedown::kernels
