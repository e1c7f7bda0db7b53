#include <algorithm>
#include <cstdint>

#include "kernels/copy.hpp"
#include "kernels/copy_launch.cuh"

namespace shakedown::kernels {
namespace {

constexpr unsigned granule = 16;
// Larger pieces are slower inside the GPU, and no faster on links.
constexpr unsigned piece = 2048;

// A block takes one piece into shared memory and sends it on. Its other threads copy the last odd bytes.
__global__ void __launch_bounds__(granule) copy_pieces(const Transfer transfer) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) char staging[piece];
  __shared__ std::uint64_t arrival;
  const std::size_t offset = std::size_t{blockIdx.x} * piece;
  char* to = static_cast<char*>(transfer.to) + offset;
  const char* from = static_cast<const char*>(transfer.from) + offset;
  const auto bytes = static_cast<unsigned>(min(std::size_t{piece}, transfer.bytes - offset));
  const unsigned whole = bytes / granule * granule;
  if (const unsigned odd = whole + threadIdx.x; odd < bytes) to[odd] = from[odd];
  if (threadIdx.x != 0 || whole == 0) return;

  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&arrival));
  const auto stage = static_cast<unsigned>(__cvta_generic_to_shared(staging));
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(whole)
               : "memory");
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(stage),
      "l"(from), "r"(whole), "r"(barrier)
      : "memory");
  for (unsigned has_arrived = 0; has_arrived == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
        : "=r"(has_arrived)
        : "r"(barrier)
        : "memory");
  }
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(stage), "r"(whole)
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  // The next block gets this shared memory, so it must have been read.
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}

}  // namespace

cudaError_t bulk_copy(const Transfer& transfer, cudaStream_t stream, CopyShape shape) {
  const auto ends =
      reinterpret_cast<std::uintptr_t>(transfer.to) | reinterpret_cast<std::uintptr_t>(transfer.from);
  const std::size_t blocks = std::max<std::size_t>((transfer.bytes + piece - 1) / piece, 1);
  if (ends % granule != 0 || blocks > INT32_MAX) return cudaErrorInvalidValue;
  // Built for an older GPU, the kernel is empty, and its silence would look like wrong data.
  cudaFuncAttributes built{};
  if (const cudaError_t status = cudaFuncGetAttributes(&built, copy_pieces)) return status;
  if (built.ptxVersion < 90) return cudaErrorNoKernelImageForDevice;
  return launch_copy(copy_pieces, static_cast<unsigned>(blocks), granule, stream, shape, transfer);
}

}  // namespace shakedown::kernels
