#pragma once

#include <string>
#include <vector>

#include "model/suite.hpp"

// The compute suites run each test on all of a host's GPUs at once, or on all of its NUMA nodes at once.
namespace shakedown::suites::compute {

inline Test placed(Test test, const std::string& part) {
  test.name += "_on_" + part;
  test.cell.column = part;
  return test;
}

// Adds a round with a copy of `test`, named NAME_on_gpuN, for each GPU.
inline void add_on_gpus(std::vector<Round>& rounds, const Host& host, const Test& test) {
  Round round;
  for (const Gpu& gpu : host.gpus) round.emplace_back(placed(test, gpu_part(gpu.index))).gpus = {gpu.index};
  if (!round.empty()) rounds.push_back(std::move(round));
}

// Adds a round with a copy of `test`, named NAME_on_numaN, for each NUMA node that has cores.
inline void add_on_cpus(std::vector<Round>& rounds, const Host& host, const Test& test) {
  Round round;
  for (const NumaNode& node : host.numa_nodes) {
    if (node.cores.empty()) continue;
    Test& added = round.emplace_back(placed(test, numa_part(node.id)));
    added.cpu_numa = node.id;
    added.metric += "/" + std::to_string(node.cores.size()) + "_cores";
  }
  if (!round.empty()) rounds.push_back(std::move(round));
}

inline double microseconds(Seconds time) { return time.count() * 1e6; }
inline double tflop_per_s(double flops, Seconds took) { return flops / 1e12 / took.count(); }

}  // namespace shakedown::suites::compute
