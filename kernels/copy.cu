#include <algorithm>
#include <cstdint>

#include "kernels/copy.hpp"
#include "kernels/copy_launch.cuh"

namespace shakedown::kernels {
namespace {

// One 16-byte load for each thread of a full grid is the fastest form on local memory, and no slower on
// links.
constexpr unsigned block_size = 256;
constexpr unsigned mixed_block_size = 1024;
constexpr unsigned warp_size = 32;
constexpr std::size_t chunk = sizeof(uint4);
constexpr unsigned most_transfers = 16;

struct Transfers {
  Transfer items[most_transfers];
};

__host__ __device__ std::size_t misalignment(const void* address, std::size_t to) {
  return reinterpret_cast<std::uintptr_t>(address) % to;
}

// Reads the five aligned words that hold the 16 bytes at `from`.
__device__ uint4 load_unaligned(const char* from) {
  const auto* words = reinterpret_cast<const unsigned*>(from - misalignment(from, 4));
  const auto shift = static_cast<unsigned>(8 * misalignment(from, 4));
  const unsigned w[] = {words[0], words[1], words[2], words[3], words[4]};
  return {__funnelshift_r(w[0], w[1], shift), __funnelshift_r(w[1], w[2], shift),
          __funnelshift_r(w[2], w[3], shift), __funnelshift_r(w[3], w[4], shift)};
}

// Chunks are aligned in the destination. Those at either end go byte by byte, so nothing outside is touched.
__device__ void copy_chunk(const Transfer& transfer, std::size_t index) {
  auto* to = static_cast<char*>(transfer.to);
  const auto* from = static_cast<const char*>(transfer.from);
  const auto bytes = static_cast<std::ptrdiff_t>(transfer.bytes);
  const auto begin = static_cast<std::ptrdiff_t>(index * chunk - misalignment(to, chunk));
  const auto end = begin + static_cast<std::ptrdiff_t>(chunk);
  if (begin >= 0 && end <= bytes && misalignment(from + begin, chunk) == 0) {
    __stcg(reinterpret_cast<uint4*>(to + begin), __ldcg(reinterpret_cast<const uint4*>(from + begin)));
  } else if (begin >= 4 && end + 4 <= bytes) {
    __stcg(reinterpret_cast<uint4*>(to + begin), load_unaligned(from + begin));
  } else {
    for (std::ptrdiff_t at = begin < 0 ? 0 : begin; at < end && at < bytes; ++at) to[at] = from[at];
  }
}

__global__ void __launch_bounds__(block_size) copy_one(const Transfer transfer) {
  copy_chunk(transfer, std::size_t{blockIdx.x} * block_size + threadIdx.x);
}

__global__ void __launch_bounds__(block_size)
    copy_several(const __grid_constant__ Transfers transfers, unsigned count) {
  copy_chunk(transfers.items[blockIdx.x % count], std::size_t{blockIdx.x / count} * block_size + threadIdx.x);
}

__global__ void __launch_bounds__(block_size)
    copy_in_loops(const __grid_constant__ Transfers transfers, unsigned count, std::size_t blocks) {
  for (std::size_t block = blockIdx.x / count; block < blocks; block += gridDim.x / count)
    copy_chunk(transfers.items[blockIdx.x % count], block * block_size + threadIdx.x);
}

// Writes to the host end sooner than reads from it. With a block for each direction, the SMs fill up with
// readers, and a busy host then gives about 3% less. A large block of both keeps its place until its readers
// are done, so the mix stays even.
__global__ void __launch_bounds__(mixed_block_size)
    copy_in_passes(const __grid_constant__ Transfers transfers, unsigned count, unsigned passes) {
  const std::size_t warp = (std::size_t{blockIdx.x} * mixed_block_size + threadIdx.x) / warp_size;
  const Transfer transfer = transfers.items[warp % count];
  const std::size_t index = warp / count * warp_size + threadIdx.x % warp_size;
  for (unsigned pass = 0; pass < passes; ++pass) copy_chunk(transfer, index);
}

std::size_t blocks_for(const Transfer& transfer) {
  return (misalignment(transfer.to, chunk) + transfer.bytes + chunk * block_size - 1) / (chunk * block_size);
}

}  // namespace

cudaError_t copy(const Transfer* transfers, std::size_t count, cudaStream_t stream, CopyShape shape) {
  for (std::size_t first = 0; first < count; first += most_transfers) {
    const auto in_batch = static_cast<unsigned>(std::min<std::size_t>(count - first, most_transfers));
    Transfers batch{};
    std::size_t blocks = 1;
    for (unsigned index = 0; index < in_batch; ++index) {
      batch.items[index] = transfers[first + index];
      blocks = std::max(blocks, blocks_for(batch.items[index]));
    }
    if (blocks * in_batch > INT32_MAX) return cudaErrorInvalidConfiguration;
    const auto grid = static_cast<unsigned>(blocks * in_batch);
    cudaError_t status = cudaSuccess;
    if (shape.passes != 1) {
      constexpr unsigned merged = mixed_block_size / block_size;
      status = launch_copy(copy_in_passes, (grid + merged - 1) / merged, mixed_block_size, stream, shape,
                           batch, in_batch, shape.passes);
    } else if (shape.most_blocks != 0) {
      status = launch_copy(copy_in_loops, std::min(grid, shape.most_blocks * in_batch), block_size, stream,
                           shape, batch, in_batch, blocks);
    } else if (in_batch == 1) {
      status = launch_copy(copy_one, grid, block_size, stream, shape, batch.items[0]);
    } else {
      status = launch_copy(copy_several, grid, block_size, stream, shape, batch, in_batch);
    }
    if (status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

}  // namespace shakedown::kernels
