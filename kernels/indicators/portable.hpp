#pragma once

#include <cmath>
#include <cstddef>
#include <cstring>

#include "kernels/host_or_device.hpp"
#include "kernels/indicators/definitions.hpp"

// The parallel algorithms compile both as device code and as plain C++, so that tests can run them without
// a GPU. This file holds all that differs between the two.
namespace shakedown::indicators {

// A thread that walks along time moves this many bars at once, to pay memory's latency once for all.
inline constexpr std::size_t batch_bars = 8;
static_assert(bar_alignment % batch_bars == 0);

template <typename T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Batch {
  T at[batch_bars];
};

template <typename T>
SHAKEDOWN_DEVICE Batch<T> load_batch(const T* from) {
#ifdef __CUDACC__
  return *reinterpret_cast<const Batch<T>*>(from);
#else
  Batch<T> batch;
  std::memcpy(&batch, from, sizeof batch);
  return batch;
#endif
}

template <typename T>
SHAKEDOWN_DEVICE void store_batch(T* to, const Batch<T>& batch) {
#ifdef __CUDACC__
  *reinterpret_cast<Batch<T>*>(to) = batch;
#else
  std::memcpy(to, &batch, sizeof batch);
#endif
}

// For memory that the kernel does not write: such a load may move ahead of stores.
SHAKEDOWN_DEVICE double load_constant(const double* from) {
#ifdef __CUDACC__
  return __ldg(from);
#else
  return *from;
#endif
}

// A product that is never fused with a following sum. nvcc would fuse them, as would g++ on Arm, and one
// differing bit can turn a trend.
SHAKEDOWN_DEVICE double rounded_product(double left, double right) {
#ifdef __CUDACC__
  return __dmul_rn(left, right);
#else
  const volatile double product = left * right;
  return product;
#endif
}

// Cheaper than fmax and fmin, since prices are never NaN.
template <typename T>
constexpr T larger(T left, T right) {
  return left < right ? right : left;
}
template <typename T>
constexpr T smaller(T left, T right) {
  return right < left ? right : left;
}

struct PriceBatch {
  Batch<double> high;
  Batch<double> low;
  Batch<double> close;
};

// Calls visit(bar, batch) from `begin` to a later `end`, while the next batch is being loaded.
template <typename Visit>
SHAKEDOWN_DEVICE void for_each_batch(const Prices& prices, std::size_t begin, std::size_t end, Visit visit) {
  const auto load = [&](std::size_t bar) {
    return PriceBatch{load_batch(prices.high + bar), load_batch(prices.low + bar),
                      load_batch(prices.close + bar)};
  };
  PriceBatch next = load(begin);
  for (std::size_t bar = begin; bar < end; bar += batch_bars) {
    const PriceBatch now = next;
    next = load(smaller(bar + batch_bars, end - batch_bars));
    visit(bar, now);
  }
}

SHAKEDOWN_DEVICE double true_range(double high, double low, double previous_close) {
  return larger(high - low, larger(std::fabs(high - previous_close), std::fabs(low - previous_close)));
}

}  // namespace shakedown::indicators
