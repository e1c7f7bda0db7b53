#include "kernels/full_grid.cuh"
#include "kernels/screen.hpp"

namespace shakedown::kernels {
namespace {

using screen::MemoryPattern;
using screen::WrongWords;

__global__ void write_words_kernel(ulonglong2* memory, std::size_t pairs, MemoryPattern pattern,
                                   std::uint64_t flipped) {
  const std::size_t pair = thread_item();
  const auto word = [&](std::uint64_t index) { return pattern.word(index) ^ (index == flipped ? 1U : 0U); };
  if (pair < pairs) memory[pair] = {word(2 * pair), word(2 * pair + 1)};
}

// From what was read, since a second read of a flaky cell may come out right.
__device__ void report(WrongWords* wrong, std::uint64_t index, unsigned long long bits) {
  if (bits == 0) return;
  const unsigned long long first_bit = 64 * index + __ffsll(static_cast<long long>(bits)) - 1;
  if (first_bit < __ldcg(&wrong->first_bit)) atomicMin(&wrong->first_bit, first_bit);
  if (__ldcg(&wrong->count) >= WrongWords::most_counted) return;
  atomicAdd(&wrong->count, 1ULL);
  atomicOr(&wrong->bits, bits);
}

__global__ void check_words_kernel(const ulonglong2* memory, std::size_t pairs, MemoryPattern pattern,
                                   WrongWords* wrong) {
  const std::size_t pair = thread_item();
  if (pair >= pairs) return;
  const ulonglong2 found = __ldcg(memory + pair);
  report(wrong, 2 * pair, found.x ^ pattern.word(2 * pair));
  report(wrong, 2 * pair + 1, found.y ^ pattern.word(2 * pair + 1));
}

}  // namespace

cudaError_t write_words(std::uint64_t* memory, std::size_t words, MemoryPattern pattern,
                        std::uint64_t flipped, cudaStream_t stream) {
  return launch_full_grid(write_words_kernel, words / 2, stream, reinterpret_cast<ulonglong2*>(memory),
                          words / 2, pattern, flipped);
}

cudaError_t check_words(const std::uint64_t* memory, std::size_t words, MemoryPattern pattern,
                        WrongWords* wrong, cudaStream_t stream) {
  return launch_full_grid(check_words_kernel, words / 2, stream, reinterpret_cast<const ulonglong2*>(memory),
                          words / 2, pattern, wrong);
}

}  // namespace shakedown::kernels
