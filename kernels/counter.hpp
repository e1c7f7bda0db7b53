#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

// The least that a kernel can do and still prove that it ran.
namespace shakedown::kernels {

cudaError_t count_launch(std::uint64_t* counter, cudaStream_t stream);

using GraphLaunch = std::function<cudaError_t()>;
// Sets `launch` to launch a graph of one count_launch.
cudaError_t make_counting_graph(std::uint64_t* counter, cudaStream_t stream, GraphLaunch& launch);

}  // namespace shakedown::kernels
