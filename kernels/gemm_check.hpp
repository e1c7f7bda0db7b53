#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/precision.hpp"

namespace shakedown::kernels {

// c = a x b, all n x n, laid out as precision.hpp says.
struct Product {
  Precision precision;
  std::size_t n;
  const void* a;
  const void* b;
  void* c;
};

// An element may be off by `absolute` + `relative` x its true magnitude.
struct ElementTolerance {
  double absolute;
  double relative;

  constexpr double around(double value) const { return absolute + relative * (value < 0 ? -value : value); }
};

// In GPU memory, and zero before a comparison.
struct WrongElements {
  unsigned long long count;
  unsigned long long last;  // The highest index.
  float worst;              // The largest error among the right elements, as a share of its tolerance.
};

// Sets element i to random_factor(precision, seed, i).
cudaError_t fill_factor(Precision precision, void* matrix, std::size_t count, std::uint64_t seed,
                        cudaStream_t stream);

// Computes every element again, with neither cuBLAS nor the tensor cores, and compares.
cudaError_t compare_with_plain_product(const Product& product, ElementTolerance tolerance,
                                       WrongElements* wrong, cudaStream_t stream);

// Compares bit for bit. Both arrays must be aligned to 16 bytes.
cudaError_t compare_elements(const void* actual, const void* expected, std::size_t count,
                             std::size_t element_bytes, WrongElements* wrong, cudaStream_t stream);

}  // namespace shakedown::kernels
