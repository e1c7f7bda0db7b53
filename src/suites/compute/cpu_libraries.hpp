#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "model/inventory.hpp"

// OpenBLAS, LAPACKE and FFTW, each loaded at first use. Whatever needs a missing one throws NotRun.
namespace shakedown::suites::compute {

struct BlasSetup {
  std::string library;  // Its version, and the kernels that it chose.
  int threads = 0;
};

// Gives OpenBLAS one thread on each of the binding's cores, for the products and decompositions that follow.
BlasSetup use_blas_on(const Binding& binding);

// The first `rows` rows of c = a x b, all n x n and row-major.
void multiply(const double* a, const double* b, double* c, std::size_t rows, std::size_t n);
void multiply(const float* a, const float* b, float* c, std::size_t rows, std::size_t n);

// Returns a function that finds a = u x diag(s) x transposed v, all column-major, with rows >= columns, and u
// and v square. It leaves `a` alone.
std::function<void()> plan_svd(const double* a, std::size_t rows, std::size_t columns, double* u, double* s,
                               double* v);

// Returns the forward transform of `length` complex doubles, aligned to 16 bytes, which many threads may call
// at once. Throws NotApplicable in a build without FFTW.
std::function<void(const double* in, double* out)> plan_fft(std::size_t length);

}  // namespace shakedown::suites::compute
