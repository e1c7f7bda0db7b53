#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/moments.hpp"

// One thread's part of the CPU's array operations, in the widest vectors that the CPU has.
namespace shakedown::suites::compute {

double sum(const double* in, std::size_t count);
// Of the values less `origin`, which should be one of the array's: a large mean then costs no accuracy.
kernels::Moments moments(const double* in, std::size_t count, double origin);
void sin2_plus_cos2(const double* in, double* out, std::size_t count);
void add_vectors(const float* left, const float* right, float* out, std::size_t count);
// The floor of the mean of each 3x3 neighbourhood along an inner row; zero at both ends.
void smooth_row(const std::int8_t* row, std::int8_t* out, std::size_t columns);

}  // namespace shakedown::suites::compute
