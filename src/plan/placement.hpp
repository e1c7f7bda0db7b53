#pragma once

#include <vector>

#include "model/discovery.hpp"

namespace shakedown::plan {

// Joins the ranks' reports, given in rank order, into hosts. Gives each rank a NUMA node and cores, and each
// GPU an owner. Appends to `notes` what is odd about the launch.
Inventory place(const std::vector<RankReport>& reports, const Options& options, std::vector<Finding>& notes);

// The reports that `hosts` copies of this machine would send. Without a probed GPU, CUDA is taken to see
// every GPU on the bus. No `ranks_per_host` means one for each NUMA node with CPUs.
std::vector<RankReport> imagine_reports(const Host& machine, Probe probe, int hosts,
                                        std::optional<int> ranks_per_host);

}  // namespace shakedown::plan
