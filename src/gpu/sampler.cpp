#include "gpu/sampler.hpp"

#include <algorithm>
#include <cmath>

namespace shakedown::gpu {
namespace {

// NVML itself refreshes most values about this often.
constexpr std::chrono::milliseconds interval{100};

}  // namespace

Sampler::Sampler(const Gpu& gpu) : sensors_{gpu} {
  thread_ = std::thread{[this] {
    std::unique_lock guard{lock_};
    while (!wake_.wait_for(guard, interval, [this] { return stopping_; })) take_reading();
  }};
}

Sampler::~Sampler() {
  {
    const std::lock_guard guard{lock_};
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Sampler::take_reading() {
  latest_ = sensors_.read();
  ++telemetry_.readings;
  if (latest_.link && (!telemetry_.link || latest_.link->gb_per_s() > telemetry_.link->gb_per_s()))
    telemetry_.link = latest_.link;
  if (latest_.sm_mhz) {
    sum_of_sm_mhz_ += *latest_.sm_mhz;
    telemetry_.sm_mhz = static_cast<int>(std::lround(sum_of_sm_mhz_ / ++clock_readings_));
    telemetry_.lowest_sm_mhz = std::min(*latest_.sm_mhz, telemetry_.lowest_sm_mhz.value_or(*latest_.sm_mhz));
  }
  // An empty optional is less than any value.
  telemetry_.memory_mhz = std::max(telemetry_.memory_mhz, latest_.memory_mhz);
  telemetry_.peak_celsius = std::max(telemetry_.peak_celsius, latest_.celsius);
  telemetry_.peak_w = std::max(telemetry_.peak_w, latest_.watts);
  for (const std::string& reason : latest_.throttled) ++telemetry_.throttled[reason];
}

Telemetry Sampler::so_far() {
  const std::lock_guard guard{lock_};
  take_reading();
  telemetry_.other_processes = std::max(telemetry_.other_processes, sensors_.other_processes(1));
  return telemetry_;
}

Sensors::Reading Sampler::latest() {
  const std::lock_guard guard{lock_};
  return latest_;
}

}  // namespace shakedown::gpu
