#pragma once

#include <span>

#include "model/discovery.hpp"
#include "run/worker_process.hpp"

namespace shakedown::run {

// A worker that looks for the GPUs. It starts CUDA at once, so its owner can start MPI meanwhile.
class GpuProbe {
 public:
  GpuProbe();

  // Call once. The worker's crash or hang is part of the answer. Marks those `on_bus` that are withheld from
  // this job.
  Probe answer(Seconds deadline, std::span<UnseenGpu> on_bus);
  bool has_ended() { return worker_.ending().has_value(); }

 private:
  Probe wait_for_answer(Seconds deadline, std::span<UnseenGpu> on_bus);

  WorkerProcess worker_{"probe"};
};

}  // namespace shakedown::run
