#pragma once

#include <cstddef>
#include <functional>

#include "model/suite.hpp"
#include "suites/arrays/problem.hpp"
#include "suites/compute/accuracy.hpp"
#include "suites/compute/cores.hpp"
#include "suites/compute/cpu_libraries.hpp"

namespace shakedown::suites::arrays {

// Fills the input and poisons the output.
void fill_on_cpu(const Problem& problem, void* in, void* out, compute::Cores& cores);
// Returns a function that does the operation once.
std::function<void()> plan_on_cpu(const Problem& problem, const void* in, void* out, compute::Cores& cores);

struct CpuTiming {
  Samples samples;
  compute::Accuracy accuracy;
  bool warmed_up = true;  // False if the first call used up the time, and is the one sample.
  // Fewer than all if a whole product would take too long; samples are scaled.
  std::size_t rows_computed = 0;
  std::size_t threads = 0;
  std::string library;
};

CpuTiming time_on_cpu(const Problem& problem, TaskContext& context);

}  // namespace shakedown::suites::arrays
