#pragma once

namespace shakedown::kernels {

// Enough about some values to give their variance, in a form that merges without cancellation.
struct Moments {
  double count;
  double mean;
  double squares;  // Of the distances from the mean.

  // From the sum, and the sum of squares, of the values' distances from `pivot`, which is one of them.
  static constexpr Moments around(double pivot, double count, double sum, double sum_of_squares) {
    if (count == 0) return {};
    return {count, pivot + sum / count, sum_of_squares - sum * (sum / count)};
  }
};

// The pairwise update of Chan, Golub and LeVeque.
constexpr Moments operator+(const Moments& left, const Moments& right) {
  const double count = left.count + right.count;
  if (count == 0) return {};
  const double gap = right.mean - left.mean;
  const double shift = gap * (right.count / count);
  return {count, left.mean + shift, left.squares + right.squares + gap * shift * left.count};
}

}  // namespace shakedown::kernels
