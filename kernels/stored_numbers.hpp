#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/precision.hpp"

// Elements of arrays whose type is known only at run time, on the host or the GPU.
namespace shakedown::kernels {

template <typename Real>
__host__ __device__ Real load_number(Precision precision, const void* array, std::size_t index) {
  switch (precision) {
    case Precision::fp64:
      return static_cast<Real>(static_cast<const double*>(array)[index]);
    case Precision::fp16:
      return __half2float(static_cast<const __half*>(array)[index]);
    case Precision::bf16:
      return __bfloat162float(static_cast<const __nv_bfloat16*>(array)[index]);
    case Precision::fp8:
      return static_cast<float>(static_cast<const __nv_fp8_e4m3*>(array)[index]);
    case Precision::int8:
      return static_cast<const std::int8_t*>(array)[index];
    case Precision::int32:
      return static_cast<Real>(static_cast<const std::int32_t*>(array)[index]);
    default:
      return static_cast<const float*>(array)[index];
  }
}

inline __host__ __device__ void store_number(Precision precision, void* array, std::size_t index,
                                             double value) {
  const auto narrow = static_cast<float>(value);
  switch (precision) {
    case Precision::fp64:
      static_cast<double*>(array)[index] = value;
      break;
    case Precision::fp16:
      static_cast<__half*>(array)[index] = __float2half(narrow);
      break;
    case Precision::bf16:
      static_cast<__nv_bfloat16*>(array)[index] = __float2bfloat16(narrow);
      break;
    case Precision::fp8:
      static_cast<__nv_fp8_e4m3*>(array)[index] = __nv_fp8_e4m3{narrow};
      break;
    case Precision::int8:
      static_cast<std::int8_t*>(array)[index] = static_cast<std::int8_t>(value);
      break;
    case Precision::int32:
      static_cast<std::int32_t*>(array)[index] = static_cast<std::int32_t>(value);
      break;
    default:
      static_cast<float*>(array)[index] = narrow;
  }
}

}  // namespace shakedown::kernels
