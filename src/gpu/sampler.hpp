#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "gpu/nvml.hpp"

namespace shakedown::gpu {

// Reads a GPU's sensors on a thread of its own, for as long as it lives.
class Sampler {
 public:
  // Throws NotRun without NVML.
  explicit Sampler(const Gpu& gpu);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Takes one more reading, so that even the shortest test has one, and sums all of them up.
  Telemetry so_far();
  Sensors::Reading latest();

 private:
  void take_reading();

  Sensors sensors_;
  std::mutex lock_;
  std::condition_variable wake_;
  bool stopping_ = false;
  Sensors::Reading latest_;
  Telemetry telemetry_;
  double sum_of_sm_mhz_ = 0;
  int clock_readings_ = 0;
  std::thread thread_;
};

}  // namespace shakedown::gpu
