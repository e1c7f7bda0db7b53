#include "kernels/arrays.hpp"
#include "kernels/full_grid.cuh"

namespace shakedown::kernels {
namespace {

// A thread writes this many rows of a few columns, so it reads each input row 1.25 times, not 3.
constexpr int strip_rows = 8;

template <int words>
struct alignas(4 * words) Packed {
  unsigned word[words];
};

// Byte 2 of the result is floor(sum / 9), for any sum of nine int8 values. Adding 9 x 128 makes the sum
// positive, 7282 / 65536 is close enough to 1/9, and adding 128 to a byte takes the offset off again.
__device__ unsigned ninth_in_byte_2(int sum) { return sum * 7282 + (9 * 128 * 7282 + (128 << 16)); }

// For each of the columns at `at`, the sum of its value and its left and right neighbours.
template <int words>
__device__ void sum_across(const std::int8_t* at, bool has_left, bool has_right, int (&sums)[4 * words]) {
  constexpr int low_three = 0x00010101;
  constexpr int high_three = 0x01010100;
  const Packed<words> row = *reinterpret_cast<const Packed<words>*>(at);
  const unsigned left = has_left ? static_cast<unsigned>(at[-1]) << 24 : 0;
  const unsigned right = has_right ? at[4 * words] : 0;
#pragma unroll
  for (int index = 0; index < words; ++index) {
    const unsigned word = row.word[index];
    const unsigned before = index == 0 ? left : row.word[(index + words - 1) % words];
    const unsigned after = index == words - 1 ? right : row.word[(index + 1) % words];
    sums[4 * index] = __dp4a(static_cast<int>(__funnelshift_l(before, word, 8)), low_three, 0);
    sums[4 * index + 1] = __dp4a(static_cast<int>(word), low_three, 0);
    sums[4 * index + 2] = __dp4a(static_cast<int>(word), high_three, 0);
    sums[4 * index + 3] = __dp4a(static_cast<int>(__funnelshift_r(word, after, 8)), high_three, 0);
  }
}

// For rows that are a whole number of Packed<words>.
template <int words>
__global__ void smooth_strips_kernel(const std::int8_t* __restrict__ in, std::int8_t* __restrict__ out,
                                     std::size_t rows, std::size_t columns) {
  constexpr int width = 4 * words;
  const std::size_t strips_across = columns / width;
  const std::size_t top = thread_item() / strips_across * strip_rows;
  const std::size_t column = thread_item() % strips_across * width;
  if (top >= rows) return;
  const bool has_left = column > 0;
  const bool has_right = column + width < columns;

  int sums[strip_rows + 2][width];
#pragma unroll
  for (int step = 0; step < strip_rows + 2; ++step) {
    // Rows past an edge feed only the border, so any row will do for them.
    const std::size_t row = min(top + step - 1, rows - 1);
    sum_across<words>(in + row * columns + column, has_left, has_right, sums[step]);
  }
#pragma unroll
  for (int step = 0; step < strip_rows; ++step) {
    const std::size_t row = top + step;
    const auto mean = [&](int at) {
      return ninth_in_byte_2(sums[step][at] + sums[step + 1][at] + sums[step + 2][at]);
    };
    Packed<words> means;
#pragma unroll
    for (int index = 0; index < words; ++index) {
      const unsigned low = __byte_perm(mean(4 * index), mean(4 * index + 1), 0x62);
      const unsigned high = __byte_perm(mean(4 * index + 2), mean(4 * index + 3), 0x62);
      means.word[index] = row == 0 || row == rows - 1 ? 0 : __byte_perm(low, high, 0x5410);
    }
    if (!has_left) means.word[0] &= 0xffffff00;
    if (!has_right) means.word[words - 1] &= 0x00ffffff;
    if (row < rows) *reinterpret_cast<Packed<words>*>(out + row * columns + column) = means;
  }
}

__global__ void smooth_elements_kernel(const std::int8_t* __restrict__ in, std::int8_t* __restrict__ out,
                                       std::size_t rows, std::size_t columns) {
  const std::size_t index = thread_item();
  const std::size_t row = index / columns;
  const std::size_t column = index % columns;
  if (row >= rows) return;
  int sum = 0;
  if (row > 0 && row < rows - 1 && column > 0 && column < columns - 1) {
    for (std::size_t at = index - columns; at <= index + columns; at += columns)
      sum += in[at - 1] + in[at] + in[at + 1];
  }
  out[index] = static_cast<std::int8_t>(ninth_in_byte_2(sum) >> 16);
}

}  // namespace

cudaError_t smooth_3x3(const std::int8_t* in, std::int8_t* out, std::size_t rows, std::size_t columns,
                       cudaStream_t stream) {
  const auto launch = [&](auto kernel, std::size_t threads) {
    return launch_full_grid(kernel, threads, stream, in, out, rows, columns);
  };
  const std::size_t strips_down = (rows + strip_rows - 1) / strip_rows;
  if (columns % 16 == 0) return launch(smooth_strips_kernel<4>, strips_down * (columns / 16));
  if (columns % 8 == 0) return launch(smooth_strips_kernel<2>, strips_down * (columns / 8));
  return launch(smooth_elements_kernel, rows * columns);
}

}  // namespace shakedown::kernels
