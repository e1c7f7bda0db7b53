#pragma once

#include <string>
#include <vector>

#include "model/readings.hpp"
#include "model/run.hpp"

namespace shakedown::order_test {

using Lines = std::vector<std::string>;

// What the exact checks make of a run.
struct Inspected {
  // The first of that name. Throws if there is none.
  const Check& check(const std::string& name) const;
  // Empty if it is not listed.
  std::string why_not(const std::string& what) const;
  // Of the only finding. Throws if there are more, or none.
  const std::string& message() const;

  Lines findings;  // "fail missing node2 gpu1"
  Lines messages;
  Lines in_doubt;  // Hosts.
  std::vector<Check> checks;
  std::vector<NotChecked> not_checked;
};

// A healthy fleet of H100s, each with a 400G NIC, after a minute's run of the health suite. Tests spoil it.
class Fleet {
 public:
  struct GpuSensors {
    GpuState before;
    GpuState after;
    Telemetry load;
    std::vector<double> soak_tflops;  // With any, the GPU ran a soak of `soak_time`.
    double host_copy_gb_per_s = 0;    // Above 0, it ran a copy each way and one both ways at once.
  };
  struct NicSensors {
    NicState before;
    NicState after;
  };

  Fleet(std::size_t hosts, int gpus);

  Host& host(std::size_t index) { return run.inventory.hosts.at(index); }
  Run to_run(const std::string& order = "{}") const;
  // Also expects the checks' outcomes to agree with the findings.
  Inspected inspect(const std::string& order = "{}") const;

  Run run;                                    // Without tasks.
  std::vector<std::vector<GpuSensors>> gpus;  // By host, then by index.
  std::vector<std::vector<NicSensors>> nics;
  bool runs_health = true;
  Seconds soak_time{60};
};

Inspected inspect(const Run& run);

inline bool says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace shakedown::order_test
