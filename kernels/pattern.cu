#include "kernels/pattern.hpp"

namespace shakedown::kernels {
namespace {

constexpr unsigned block_size = 256;
constexpr std::size_t chunk = sizeof(ulonglong2);

unsigned blocks_for(std::size_t bytes) { return static_cast<unsigned>(bytes / (chunk * block_size) + 1); }

__device__ std::size_t chunk_index() { return std::size_t{blockIdx.x} * block_size + threadIdx.x; }

__global__ void fill_kernel(void* memory, std::size_t bytes, Pattern pattern) {
  const std::size_t index = chunk_index();
  if ((index + 1) * chunk <= bytes) {
    static_cast<ulonglong2*>(memory)[index] = {pattern.word(2 * index), pattern.word(2 * index + 1)};
    return;
  }
  for (std::size_t at = index * chunk; at < bytes; ++at)
    static_cast<unsigned char*>(memory)[at] = pattern.byte(at);
}

__global__ void compare_kernel(const void* memory, std::size_t bytes, Pattern pattern, Mismatch* mismatch) {
  const std::size_t index = chunk_index();
  const std::size_t begin = index * chunk;
  unsigned long long words[] = {0, 0};
  if (begin + chunk <= bytes) {
    const ulonglong2 found = __ldcg(static_cast<const ulonglong2*>(memory) + index);
    words[0] = found.x ^ pattern.word(2 * index);
    words[1] = found.y ^ pattern.word(2 * index + 1);
  } else {
    for (std::size_t at = begin; at < bytes; ++at) {
      const unsigned long long differs = static_cast<const unsigned char*>(memory)[at] ^ pattern.byte(at);
      (at - begin < 8 ? words[0] : words[1]) |= differs << (at % 8 * 8);
    }
  }
  if ((words[0] | words[1]) == 0) return;

  // Counted from what was read, since a second read of a flaky cell may come out right.
  unsigned wrong = 0;
  std::size_t first = 0;
  for (int at = chunk - 1; at >= 0; --at) {
    if (((at < 8 ? words[0] : words[1]) >> (at % 8 * 8) & 0xff) == 0) continue;
    ++wrong;
    first = begin + at;
  }
  atomicAdd(&mismatch->bytes, wrong);
  atomicMin(&mismatch->first_offset, first);
}

}  // namespace

cudaError_t fill_pattern(void* memory, std::size_t bytes, Pattern pattern, cudaStream_t stream) {
  fill_kernel<<<blocks_for(bytes), block_size, 0, stream>>>(memory, bytes, pattern);
  return cudaGetLastError();
}

cudaError_t compare_pattern(const void* memory, std::size_t bytes, Pattern pattern, Mismatch* mismatch,
                            cudaStream_t stream) {
  compare_kernel<<<blocks_for(bytes), block_size, 0, stream>>>(memory, bytes, pattern, mismatch);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
