#include "suites/memory/streams.hpp"

#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace shakedown::suites::memory {
namespace {

#if defined(__x86_64__)

bool has_avx2() { return __builtin_cpu_supports("avx2"); }

__attribute__((target("avx2"))) std::uint64_t read_avx2(const std::uint64_t* words, std::size_t count) {
  // Four streams keep more lines in flight for each core than one does.
  const auto* vectors = reinterpret_cast<const __m256i*>(words);
  const std::size_t quarter = count / grain;
  __m256i sum = _mm256_setzero_si256();
  for (std::size_t at = 0; at < quarter; ++at) {
    sum = _mm256_add_epi64(
        sum, _mm256_add_epi64(_mm256_add_epi64(vectors[at], vectors[at + quarter]),
                              _mm256_add_epi64(vectors[at + 2 * quarter], vectors[at + 3 * quarter])));
  }
  std::uint64_t lanes[4];
  std::memcpy(lanes, &sum, sizeof lanes);
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

__attribute__((target("avx2"))) void write_avx2(std::uint64_t* words, std::size_t count, std::uint64_t first,
                                                std::uint64_t step) {
  const auto lane = [&](std::uint64_t index) { return std::bit_cast<long long>(first + index * step); };
  __m256i values = _mm256_setr_epi64x(lane(0), lane(1), lane(2), lane(3));
  const std::uint64_t four_steps = 4 * step;
  const __m256i stride = _mm256_set1_epi64x(static_cast<long long>(four_steps));
  for (std::size_t at = 0; at < count; at += 4) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(words + at), values);
    values = _mm256_add_epi64(values, stride);
  }
  _mm_sfence();
}

__attribute__((target("avx2"))) void triad_avx2(double* out, const double* left, const double* right,
                                                double factor, std::size_t count) {
  const __m256d factors = _mm256_set1_pd(factor);
  for (std::size_t at = 0; at < count; at += 4) {
    _mm256_stream_pd(out + at, _mm256_add_pd(_mm256_load_pd(left + at),
                                             _mm256_mul_pd(factors, _mm256_load_pd(right + at))));
  }
  _mm_sfence();
}

#elif defined(__aarch64__)

// Every aarch64 CPU has NEON. Grace's SVE vectors are no wider.

std::uint64_t read_neon(const std::uint64_t* words, std::size_t count) {
  // Four streams, as above, each with a sum of its own.
  const std::size_t quarter = count / 4;
  uint64x2_t sums[4] = {};
  for (std::size_t at = 0; at < quarter; at += 4) {
    for (std::size_t stream = 0; stream < 4; ++stream) {
      const std::uint64_t* from = words + stream * quarter + at;
      sums[stream] = vaddq_u64(sums[stream], vaddq_u64(vld1q_u64(from), vld1q_u64(from + 2)));
    }
  }
  return vaddvq_u64(vaddq_u64(vaddq_u64(sums[0], sums[1]), vaddq_u64(sums[2], sums[3])));
}

// A non-temporal store of four words, for which there is no intrinsic. It needs no fence.
template <typename Word, typename Vector>
void stream_pair(Word* to, Vector low, Vector high) {
  asm volatile("stnp %q1, %q2, %0" : "=Q"(*reinterpret_cast<Word(*)[4]>(to)) : "w"(low), "w"(high));
}

void write_neon(std::uint64_t* words, std::size_t count, std::uint64_t first, std::uint64_t step) {
  uint64x2_t low = vcombine_u64(vcreate_u64(first), vcreate_u64(first + step));
  uint64x2_t high = vaddq_u64(low, vdupq_n_u64(2 * step));
  const uint64x2_t stride = vdupq_n_u64(4 * step);
  for (std::size_t at = 0; at < count; at += 4) {
    stream_pair(words + at, low, high);
    low = vaddq_u64(low, stride);
    high = vaddq_u64(high, stride);
  }
}

void triad_neon(double* out, const double* left, const double* right, double factor, std::size_t count) {
  const auto two_at = [&](std::size_t at) {
    return vfmaq_n_f64(vld1q_f64(left + at), vld1q_f64(right + at), factor);
  };
  for (std::size_t at = 0; at < count; at += 4) stream_pair(out + at, two_at(at), two_at(at + 2));
}

#endif

}  // namespace

// Elsewhere the compiler vectorises the plain loops.

std::uint64_t read_stream(const std::uint64_t* words, std::size_t count) {
#if defined(__x86_64__)
  if (has_avx2()) return read_avx2(words, count);
#elif defined(__aarch64__)
  return read_neon(words, count);
#endif
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < count; ++at) sum += words[at];
  return sum;
}

void write_stream(std::uint64_t* words, std::size_t count, std::uint64_t first, std::uint64_t step) {
#if defined(__x86_64__)
  if (has_avx2()) return write_avx2(words, count, first, step);
#elif defined(__aarch64__)
  return write_neon(words, count, first, step);
#endif
  for (std::size_t at = 0; at < count; ++at) words[at] = first + at * step;
}

void triad_stream(double* out, const double* left, const double* right, double factor, std::size_t count) {
#if defined(__x86_64__)
  if (has_avx2()) return triad_avx2(out, left, right, factor, count);
#elif defined(__aarch64__)
  return triad_neon(out, left, right, factor, count);
#endif
  for (std::size_t at = 0; at < count; ++at) out[at] = left[at] + factor * right[at];
}

}  // namespace shakedown::suites::memory
