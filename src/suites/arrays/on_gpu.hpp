#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "gpu/memory.hpp"
#include "model/suite.hpp"
#include "suites/arrays/problem.hpp"
#include "suites/compute/output.hpp"

namespace shakedown::suites::arrays {

// A problem's arrays on a GPU: the input filled, the output poisoned. The stream must outlive it.
class GpuProblem {
 public:
  GpuProblem(const gpu::Stream& stream, const Problem& problem);

  void enqueue() const;
  void poison() const;
  // Waits for the GPU at each read.
  compute::Output output() const;

 private:
  std::function<void()> plan();

  const gpu::Stream* stream_;
  Problem problem_;
  gpu::Memory in_;
  gpu::Memory out_;
  std::vector<gpu::Memory> workspaces_;
  std::function<void()> operation_;
};

struct GpuTiming {
  Samples samples;     // By the GPU's clock.
  Seconds host_clock;  // The median from the call until the host has seen it end.
  compute::Accuracy accuracy;
  double copy_gb_per_s = 0;  // Read and written.
};

GpuTiming time_on_gpu(const Problem& problem, TaskContext& context);

}  // namespace shakedown::suites::arrays
