#pragma once

#include <optional>

#include "model/suite.hpp"
#include "suites/indicators/series.hpp"

// What the CPU's and the GPU's measurements share.
namespace shakedown::indicators {

// One call of a family. The CPU has no transfers.
struct Call {
  Seconds compute{0};
  std::optional<Seconds> host_to_device;
  std::optional<Seconds> device_to_host;
};

struct Outcome {
  Call cold;
  Call warm;
  Samples warm_compute;
  std::optional<Bytes> gpu_memory;
  double checksum = 0;
};

Family family_of(const Test& test);
const Series& series_of(TaskContext& context);
// Throws WrongData unless the last call's output has the fingerprint of the first.
void require_same_output(Family family, std::uint64_t first, std::uint64_t last);
Measurement measurement_of(Family family, const Series& series, const Outcome& outcome);

Measurement measure_on_gpu(TaskContext& context);

}  // namespace shakedown::indicators
