#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "judge/signoff/delivery.hpp"

namespace shakedown::judge {

// What one run set out to measure, and where.
struct Reach {
  // A suite as a whole, or those of its tests that use GPUs, the network or --duration.
  struct Work {
    std::string suite;
    bool uses_gpus = false;
    bool is_between_hosts = false;
    bool is_timed = false;

    auto operator<=>(const Work&) const = default;
  };

  Reach(std::string run_name, const Run& run, const std::vector<HostThen>& hosts);

  // Whether this run did that work of the other at least as thoroughly.
  bool covers(const Reach& other, const Work& wanted) const;
  bool covers(const Reach& other) const;
  // Whether this run had the host, with these GPUs at least.
  bool had(std::size_t id, const std::set<int>& wanted) const;

  std::string name;
  Options options;
  bool finished;
  std::set<std::string> suites;
  std::set<Work> work;
  std::map<std::size_t, std::set<int>> gpus;  // By the id of each of its hosts.
};

bool uses_gpus(const Test& test);

// Work that a host still owes, such as a suite that most of the delivery has been through.
struct Arrear {
  std::size_t host = 0;
  std::string suite;
  std::string reason;
};

// What the runs amount to, as the options of one run, and the hosts that lag behind that.
struct JointReach {
  Options options;
  std::vector<Arrear> arrears;
};

// `runs` are newest first.
JointReach join_reaches(const std::vector<const Reach*>& runs, const Inventory& delivery);

}  // namespace shakedown::judge
