#include "kernels/indicators.hpp"

#include "suites/indicators/serial.hpp"
#include "tests/sim/kernel.hpp"

namespace shakedown::kernels {

// The serial code is the cheapest fake. tests/unit/indicators_test.cpp runs the parallel passes on the CPU.
cudaError_t compute_indicators(const indicators::Job& job, cudaStream_t stream) {
  using namespace indicators;
  if (job.bars % bar_alignment != 0) return cudaErrorMisalignedAddress;
  // The kernels wait on latency, which follows the clock as arithmetic does. This is about an H100's pace.
  constexpr double flops_per_bar = 30'000;
  sim::Kernel kernel{.name = "compute_indicators",
                     .reads = {{job.prices, 3 * job.bars * sizeof(double)}},
                     .writes = {{job.output, Output::bytes(job.family, job.bars)}},
                     .arguments = {static_cast<std::uint64_t>(job.family), job.bars},
                     .flops = flops_per_bar * static_cast<double>(job.bars)};
  if (const std::size_t scratch = scratch_bytes(job.family, job.bars, job.chunking); scratch > 0)
    kernel.writes.push_back({job.scratch, scratch});
  return sim::launch(stream, kernel, [job] {
    compute_serially(job.family, Prices::in(job.prices, job.bars), {job.family, job.output, job.bars});
  });
}

}  // namespace shakedown::kernels
