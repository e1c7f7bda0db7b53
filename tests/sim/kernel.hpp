#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

// What the fake of a kernel launcher builds on. Simulated GPU memory is ordinary host memory.
namespace shakedown::sim {

struct Span {
  const void* data;
  std::size_t bytes;
};

struct Kernel {
  std::string_view name;
  std::vector<Span> reads;
  std::vector<Span> writes;  // The `corrupt` fault flips a high bit in the first.
  // Its other arguments. A launch that repeats an earlier one on unchanged memory takes time but is not
  // computed.
  std::vector<std::uint64_t> arguments;
  double flops = 0;
  double tflops = 50;  // A healthy GPU's rate for this arithmetic.
  // For kernels that make inputs or check outputs: the `corrupt` fault leaves them alone.
  bool trusted = false;
  double scale = 1;  // How many times larger the memory is that its spans stand in for.
};

// Refuses what CUDA would, applies the scenario's faults, runs `body`, and advances the stream's virtual
// clock by the longer of the memory traffic and the arithmetic.
cudaError_t launch(cudaStream_t stream, const Kernel& kernel, const std::function<void()>& body);

}  // namespace shakedown::sim
