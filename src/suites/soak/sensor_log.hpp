#pragma once

#include <optional>

#include "model/readings.hpp"

namespace shakedown::suites::soak {

// The mean of the readings since it was last taken.
class Mean {
 public:
  void add(std::optional<double> reading) {
    if (reading) sum_ += *reading, ++count_;
  }
  std::optional<double> take() {
    const std::optional<double> mean = count_ > 0 ? std::optional{sum_ / count_} : std::nullopt;
    *this = {};
    return mean;
  }

 private:
  double sum_ = 0;
  int count_ = 0;
};

// The slowest that a PCIe link has been under load.
class SlowestLink {
 public:
  void add(std::optional<PcieLink> link) {
    // A link that was idle takes a moment to speed up, and one reading may fall into that change.
    const bool is_waking = readings_++ < waking_readings;
    if (link && (!slowest_ || (is_waking ? link->gb_per_s() > slowest_->gb_per_s()
                                         : link == last_ && link->gb_per_s() < slowest_->gb_per_s())))
      slowest_ = link;
    last_ = link;
  }
  std::optional<PcieLink> get() const { return slowest_; }

 private:
  static constexpr long waking_readings = 10;

  long readings_ = 0;
  std::optional<PcieLink> last_;
  std::optional<PcieLink> slowest_;
};

}  // namespace shakedown::suites::soak
