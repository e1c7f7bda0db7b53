#include <cuda_runtime.h>

#include "kernels/screen.hpp"
#include "kernels/screen_tensor.cuh"

namespace shakedown::kernels {
namespace {

using namespace screen;

// Each unit in turn has all of it.
extern __shared__ __align__(128) Word shared[];

constexpr unsigned flipped_thread = 77;
constexpr std::uint64_t longest_wait_ns = 50'000'000;

__device__ int this_sm() {
  int sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
}

__device__ std::uint64_t now_ns() {
  std::uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Each is one instruction of the unit, so that the digest does not depend on the compiler's library.
#define SHAKEDOWN_APPROXIMATE(instruction, operand)                 \
  [](float in) {                                                    \
    Word out;                                                       \
    asm volatile(instruction ".f32 %0, %1;" : "=r"(out) : "f"(in)); \
    return out;                                                     \
  }(operand)

__device__ void special_work(const Work& work, Lane& lane) {
  for (unsigned step = 0; step < work.steps; ++step) {
    exact_special_step(lane, step);
    if (work.exact) continue;
    const Word bits = lane.random.word();
    const float any = make_float(bits & 0x7fffffffU, 2 + (bits >> 23U) % 250);
    const float small = make_float(bits, 117 + (bits >> 23U & 15U));  // Under 64, where 2^x is finite.
    lane.fold(SHAKEDOWN_APPROXIMATE("rcp.approx.ftz", any));
    lane.fold(SHAKEDOWN_APPROXIMATE("rsqrt.approx.ftz", any));
    lane.fold(SHAKEDOWN_APPROXIMATE("sqrt.approx.ftz", any));
    lane.fold(SHAKEDOWN_APPROXIMATE("lg2.approx.ftz", any));
    lane.fold(SHAKEDOWN_APPROXIMATE("ex2.approx.ftz", small));
    lane.fold(SHAKEDOWN_APPROXIMATE("sin.approx.ftz", small));
    lane.fold(SHAKEDOWN_APPROXIMATE("cos.approx.ftz", small));
    lane.fold(SHAKEDOWN_APPROXIMATE("tanh.approx", small));
  }
}

template <Unit unit>
__device__ void tensor_work(const Work& work, Lane& lane) {
  TensorOperands<unit> operands{work, threadIdx.x};
  for (unsigned step = 0; step < work.steps; ++step) {
    Fragments fragments = operands.next(lane);
    multiply<unit>(fragments, shared);
    fragments.c[0] ^= lane.flip(step);
    for (const Word sum : fragments.c) lane.fold(without_negative_zero(sum));
  }
}

__device__ void tensor_fp64_work(const Work& work, Lane& lane) {
  DoubleOperands operands{work};
  for (unsigned step = 0; step < work.steps; ++step) {
    DoubleFragments fragments = operands.next(lane);
    multiply(fragments);
    lane.fold(without_negative_zero(bits_as<LongWord>(fragments.c[0])) ^ lane.flip(step));
    lane.fold(without_negative_zero(bits_as<LongWord>(fragments.c[1])));
  }
}

__device__ void shared_memory_work(const Work& work, Lane& lane) {
  for (unsigned pass = 0; pass < shared_passes(work); ++pass) {
    for (unsigned at = threadIdx.x; at < work.shared_words; at += block_threads)
      shared[at] = shared_word(work, pass, at);
    if (pass == 0) shared[threadIdx.x] ^= lane.flip(work.steps / 2);
    __syncthreads();
    for (unsigned at = threadIdx.x; at < work.shared_words; at += block_threads)
      lane.fold(shared[work.shared_words - 1 - at]);
    __syncthreads();
  }
}

__device__ void atomic_work(const Work& work, Lane& lane, SmScratch& global) {
  auto& slots = *reinterpret_cast<AtomicSlots*>(shared);
  const unsigned own = threadIdx.x;
  slots.sums[own] = slots.parities[own] = slots.swapped_sums[own] = 0;
  global.sums[own] = 0;
  __syncthreads();
  for (unsigned step = 0; step < atomic_steps(work); ++step) {
    const auto [value, slot] = next_atomic_operand(lane);
    atomicAdd(&slots.sums[slot], value);
    atomicXor(&slots.parities[slot], value);
    atomicAdd(&global.sums[slot], LongWord{value} * value);
    // Another thread gets in first at most once for each of its own steps. A broken unit must not spin.
    Word seen = 0;
    for (unsigned tries = 0; tries <= block_threads * atomic_steps(work); ++tries) {
      const Word assumed = seen;
      seen = atomicCAS(&slots.swapped_sums[slot], assumed, assumed - value);
      if (seen == assumed) break;
    }
  }
  __syncthreads();
  lane.fold(slots.sums[own] ^ lane.flip(work.steps / 2));
  lane.fold(slots.parities[own]);
  lane.fold(slots.swapped_sums[own]);
  lane.fold(LongWord{__ldcg(&global.sums[own])});
}

// Without atomics, so that a fault in those shows in their own digest alone.
__device__ LongWord sum_over_block(LongWord value) {
  for (unsigned distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  auto* sums = reinterpret_cast<LongWord*>(shared);
  __syncthreads();
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  LongWord total = 0;
  for (unsigned warp = 0; warp < block_threads / 32; ++warp) total += sums[warp];
  __syncthreads();
  return total;
}

__global__ void __launch_bounds__(block_threads, 1) screen_sms_kernel(Work work, SmLaunch launch) {
  SmRecord& record = launch.records[blockIdx.x];
  if (threadIdx.x == 0) {
    record.first_sm = this_sm();
    atomicAdd(launch.started, 1);
  }
  const auto run = [&](Unit unit, auto do_work) {
    const bool flips = unit == work.flip.unit && this_sm() == work.flip.sm && threadIdx.x == flipped_thread;
    Lane lane{work, unit, threadIdx.x, flips};
    do_work(lane);
    const LongWord digest = sum_over_block(lane.share());
    if (threadIdx.x == 0) record.digests[static_cast<std::size_t>(unit)] = digest;
  };
  run(Unit::integer, [&](Lane& lane) { integer_work(work, lane); });
  run(Unit::fp32, [&](Lane& lane) { fp32_work(work, lane); });
  run(Unit::fp64, [&](Lane& lane) { fp64_work(work, lane); });
  run(Unit::special, [&](Lane& lane) { special_work(work, lane); });
  run(Unit::tensor_fp16, [&](Lane& lane) { tensor_work<Unit::tensor_fp16>(work, lane); });
  run(Unit::tensor_bf16, [&](Lane& lane) { tensor_work<Unit::tensor_bf16>(work, lane); });
  run(Unit::tensor_tf32, [&](Lane& lane) { tensor_work<Unit::tensor_tf32>(work, lane); });
#if SHAKEDOWN_HAS_FP8_MMA
  run(Unit::tensor_fp8, [&](Lane& lane) { tensor_work<Unit::tensor_fp8>(work, lane); });
#endif
  run(Unit::tensor_int8, [&](Lane& lane) { tensor_work<Unit::tensor_int8>(work, lane); });
  run(Unit::tensor_fp64, [&](Lane& lane) { tensor_fp64_work(work, lane); });
  run(Unit::shared_memory, [&](Lane& lane) { shared_memory_work(work, lane); });
  run(Unit::registers, [&](Lane& lane) { register_work(work, lane); });
  run(Unit::atomics, [&](Lane& lane) { atomic_work(work, lane, launch.scratch[blockIdx.x]); });

  if (threadIdx.x == 0) {
    record.last_sm = this_sm();
    const std::uint64_t start = now_ns();
    const volatile unsigned& started = *launch.started;
    while (started != launch.all_started && now_ns() - start < longest_wait_ns) __nanosleep(1000);
  }
  __syncthreads();
}

}  // namespace

cudaError_t prepare_sm_screen(unsigned* shared_words) {
  int device = 0;
  int bytes = 0;
  if (const cudaError_t status = cudaGetDevice(&device)) return status;
  if (const cudaError_t status =
          cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device))
    return status;
  *shared_words = static_cast<unsigned>(bytes) / sizeof(Word);
  return cudaFuncSetAttribute(screen_sms_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

cudaError_t screen_sms(const Work& work, const SmLaunch& launch, cudaStream_t stream) {
  screen_sms_kernel<<<launch.blocks, block_threads, work.shared_words * sizeof(Word), stream>>>(work, launch);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
