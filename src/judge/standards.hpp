#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "judge/limits.hpp"
#include "model/nvlink_domains.hpp"
#include "model/sites.hpp"

namespace shakedown::judge {

struct Shortfall {
  Severity severity = Severity::warn;
  double share = 0;     // Of the expected speed that is lacking.
  double expected = 0;  // In the test's unit.
  const Limit* limit = nullptr;
};

// Results of one metric and size whose routes are alike, and which therefore share their limits.
struct Cohort {
  std::size_t first_task = 0;
  Metric metric;
  std::string model;  // Of the GPU, or else the CPU.
  std::vector<std::size_t> tasks;
  const Floor* floor = nullptr;  // If one applies, even one of 0.
  std::vector<Limit> limits;     // Peers come last.
  // For collectives that went from host to host over NVLink alone: their metric, ending in "/nvlink".
  std::string metric_in_domain;
};

// The first step of judging: what each measured speed is held to, and by how much it falls short.
class Standards {
 public:
  explicit Standards(const Evidence& evidence);

  // Whether the task has a speed that can be judged.
  bool is_judged(std::size_t task) const { return cohort_of_[task] >= 0; }
  // A crowded task falls short only once it has done so alone. See judge/crowds.hpp.
  std::optional<Shortfall> assess(std::size_t task) const;
  // The share of its peers' speed that a judged task lacks, however small; 0 without peers.
  double loss_against_peers(std::size_t task) const;
  // Whether it is far enough from its limits to clear the components on its route.
  bool is_clearly_good(std::size_t task) const;

  const std::vector<Cohort>& cohorts() const { return cohorts_; }
  const Sites& sites() const { return sites_; }
  const NvlinkDomains& domains() const { return evidence_.domains; }
  // The task's metric, or its cohort's `metric_in_domain`.
  std::string_view kind_of(std::size_t task) const;
  bool is_crowded(std::size_t task) const { return is_crowded_[task]; }
  // The crowded tasks that were slow, the worst first.
  std::vector<std::size_t> slow_in_a_crowd() const;

 private:
  void form_cohorts(const Capacities& capacities);
  void add_absolute_limit(Cohort& cohort, const std::optional<Capacity>& capacity) const;
  void add_derived_limits(const Capacities& capacities);
  void add_peer_limit(Cohort& cohort);
  std::optional<Shortfall> shortfall_of(std::size_t task) const;

  const Evidence& evidence_;
  const Run& run_;
  Sites sites_;
  std::vector<bool> is_crowded_;
  std::unordered_set<std::size_t> slow_alone_too_;
  std::vector<Cohort> cohorts_;
  std::vector<int> cohort_of_;  // For each task; -1 if it is not judged.
  // The results of ends that are a little slow with every partner.
  std::unordered_map<std::size_t, Severity> on_slow_ends_;
};

}  // namespace shakedown::judge
