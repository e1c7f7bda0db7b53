#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/pattern.hpp"

namespace shakedown::kernels {

// The floats of a collective's input or output. Element i of rank r's input is a(i) + weight(r) * b(i), with
// small whole a and b. Sums over thousands of ranks are then exact in any order, and take one step to
// predict.
struct CollectiveData {
  std::uint64_t seed = 0;
  std::uint64_t first = 0;  // The input element that comes first here.
  // If not 0: blocks of this many elements, block r from rank r, each starting at `first`.
  std::uint64_t block = 0;
  // Else: the sum over this many ranks, whose weights add up to `weights`.
  std::uint32_t ranks = 1;
  std::uint32_t weights = 1;

  static constexpr std::uint32_t weight(std::uint64_t rank) {
    return static_cast<std::uint32_t>(rank % 61 + 1);
  }

  constexpr float at(std::uint64_t index) const {
    const std::uint64_t bits = Pattern{seed}.word(first + (block != 0 ? index % block : index));
    const auto a = static_cast<std::uint32_t>(bits % 16);
    const auto b = static_cast<std::uint32_t>(bits / 16 % 15 + 1);
    return static_cast<float>(block != 0 ? a + weight(index / block) * b : ranks * a + weights * b);
  }
};

cudaError_t fill_collective(float* values, std::size_t count, CollectiveData data, cudaStream_t stream);
// Adds the bytes of each wrong element to `mismatch`, which is on the GPU. NaN is wrong.
cudaError_t compare_collective(const float* values, std::size_t count, CollectiveData data,
                               Mismatch* mismatch, cudaStream_t stream);

}  // namespace shakedown::kernels
