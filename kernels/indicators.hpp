#pragma once

#include <cuda_runtime_api.h>

#include "kernels/indicators/parallel.hpp"

namespace shakedown::kernels {

// Queues every variant of the job's family. The output and scratch memory may hold anything beforehand.
cudaError_t compute_indicators(const indicators::Job& job, cudaStream_t stream);

}  // namespace shakedown::kernels
