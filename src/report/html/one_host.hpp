#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::report {

// Of all the fleet's results of one kind, on hosts with the same model of GPU.
struct PeerMedian {
  std::string metric;
  Bytes bytes = 0;
  std::string unit;
  std::size_t count = 0;
  double median = 0;
};

// What a vendor may see of a run. Its first host is the chosen one, and its second stands for every other.
struct OneHost {
  Run run;
  Judgement judgement;
  std::vector<PeerMedian> medians;
};

// Throws UsageError if the run has no such host.
OneHost extract_host(const Run& run, const Judgement& judgement, const std::string& name);

void write_host_html(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& name);

}  // namespace shakedown::report
