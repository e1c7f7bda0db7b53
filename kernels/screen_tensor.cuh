#pragma once

#include "kernels/screen_work.hpp"

// One product on the tensor cores, in each format. The sums replace the fragments' c.
#if __CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define SHAKEDOWN_HAS_FP8_MMA 1
#endif

namespace shakedown::screen {

#define SHAKEDOWN_MMA(shape_and_types, at)                                                                  \
  asm volatile("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+r"(at.c[0]), "+r"(at.c[1]), "+r"(at.c[2]), "+r"(at.c[3])                                 \
               : "r"(at.a[0]), "r"(at.a[1]), "r"(at.a[2]), "r"(at.a[3]), "r"(at.b[0]), "r"(at.b[1]))

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// On Hopper, `mma` widens fp8 to fp16 first, and only `wgmma` reaches the fp8 multipliers. It takes the right
// factor from shared memory, as two blocks of 8 columns by 16 bytes, for which `right` has room.
__device__ inline void multiply_fp8(Fragments& at, Word* right) {
  if (threadIdx.x < 32) {
    right[threadIdx.x] = at.b[0];
    right[32 + threadIdx.x] = at.b[1];
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  constexpr LongWord block_stride = 128 / 16;
  const LongWord descriptor =
      (__cvta_generic_to_shared(right) & 0x3ffffU) / 16 | block_stride << 16U | block_stride << 32U;
  asm volatile(
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%0,%1,%2,%3}, {%4,%5,%6,%7}, %8, 1, 1, 1;"
      "wgmma.commit_group.sync.aligned;"
      "wgmma.wait_group.sync.aligned 0;"
      : "+r"(at.c[0]), "+r"(at.c[1]), "+r"(at.c[2]), "+r"(at.c[3])
      : "r"(at.a[0]), "r"(at.a[1]), "r"(at.a[2]), "r"(at.a[3]), "l"(descriptor)
      : "memory");
  __syncthreads();
}
#elif SHAKEDOWN_HAS_FP8_MMA
__device__ inline void multiply_fp8(Fragments& at, Word* /*right*/) {
  SHAKEDOWN_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", at);
}
#endif

template <Unit unit>
__device__ void multiply(Fragments& at, [[maybe_unused]] Word* shared) {
  if constexpr (unit == Unit::tensor_fp16) SHAKEDOWN_MMA("m16n8k16.row.col.f32.f16.f16.f32", at);
  if constexpr (unit == Unit::tensor_bf16) SHAKEDOWN_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", at);
  if constexpr (unit == Unit::tensor_tf32) SHAKEDOWN_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", at);
  if constexpr (unit == Unit::tensor_int8) SHAKEDOWN_MMA("m16n8k32.row.col.s32.s8.s8.s32", at);
#if SHAKEDOWN_HAS_FP8_MMA
  if constexpr (unit == Unit::tensor_fp8) multiply_fp8(at, shared);
#endif
}

__device__ inline void multiply(DoubleFragments& at) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(at.c[0]), "+d"(at.c[1])
               : "d"(at.a), "d"(at.b));
}

}  // namespace shakedown::screen
