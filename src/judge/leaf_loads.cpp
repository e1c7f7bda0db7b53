#include "judge/leaf_loads.hpp"

#include <algorithm>
#include <map>

#include "core/statistics.hpp"
#include "judge/uplink_flows.hpp"
#include "model/nic_ends.hpp"

namespace shakedown::judge {
namespace {

// A load that lacks more than this of a leaf's uplinks could miss a lost one.
constexpr double nearly_full = 0.98;

class LoadFinder {
 public:
  LoadFinder(const Run& run, const Standards& standards)
      : run_{run}, sites_{standards.sites()}, pair_speeds_{find_pair_speeds(run, standards)} {}

  std::vector<LeafLoad> find() {
    std::vector<FlowGroup> groups = group_flows(run_, sites_);
    // Without the flow of a NIC that has no pair speed, the sum would look low. So that load says nothing.
    std::erase_if(groups, [&](const FlowGroup& group) {
      return !group.sites ||
             !std::ranges::all_of(group.tasks, [&](std::size_t task) { return pair_speeds_.contains(task); });
    });
    find_usual_speed(groups);
    std::vector<LeafLoad> loads;
    std::map<std::size_t, std::size_t> load_of_task;
    for (FlowGroup& group : groups) {
      const auto [from, to] = group.sites.value();
      LeafLoad load = add_up(from, to, std::move(group.tasks));
      if (const auto original = run_.tasks[load.tasks.front()].retest_of) {
        // Fewer flows would have had an easier time.
        const auto first = load_of_task.find(*original);
        if (first != load_of_task.end() && loads[first->second].tasks.size() == load.tasks.size())
          loads[first->second].repeat = load.share();
        continue;
      }
      for (const std::size_t task : load.tasks) load_of_task[task] = loads.size();
      loads.push_back(std::move(load));
    }
    return loads;
  }

 private:
  void find_usual_speed(const std::vector<FlowGroup>& groups) {
    std::vector<double> speeds;
    std::vector<double> per_gbit;
    for (const FlowGroup& group : groups) {
      const Task& task = run_.tasks[group.tasks.front()];
      speeds.push_back(pair_speeds_.at(group.tasks.front()));
      if (const double cable = sites_.cable_gbit_per_s(nics_of(task).front()); cable > 0)
        per_gbit.push_back(speeds.back() / cable);
    }
    if (!speeds.empty()) usual_speed_ = median(std::move(speeds));
    if (!per_gbit.empty()) gb_per_gbit_ = median(std::move(per_gbit));
  }

  // Through each spine, the narrower of the two leaves' ways to it. 0 if unknown.
  double gbit_per_s_between(int from, int to) const {
    std::map<std::size_t, std::array<double, 2>> by_spine;
    for (const int site : {from, to}) {
      for (const std::size_t index : sites_.map().uplinks(sites_[site].leaves.front())) {
        const Cable& cable = run_.inventory.fabric->cables[index];
        by_spine[cable.to].at(site == from ? 0 : 1) += cable.gbit_per_s();
      }
    }
    double sum = 0;
    for (const auto& [spine, ways] : by_spine) sum += std::min(ways[0], ways[1]);
    return sum;
  }

  double speed_that_fills(int site) const {
    if (run_.inventory.fabric->knows_cables()) return sites_.uplink_gbit_per_s(site) * gb_per_gbit_;
    return static_cast<double>(sites_.map().adapter_cables(sites_[site].leaves.front()).size()) *
           usual_speed_;
  }

  LeafLoad add_up(int from, int to, std::vector<std::size_t> tasks) const {
    LeafLoad load{from, to, std::move(tasks)};
    std::vector<double> speeds;
    std::vector<double> shares;
    for (const std::size_t task : load.tasks) {
      const double alone = pair_speeds_.at(task);
      load.sum += run_.results[task].value;
      load.expected += alone;
      speeds.push_back(alone);
      shares.push_back(run_.results[task].value / alone);
    }
    load.nominal =
        std::max(load.expected, median(std::move(speeds)) * static_cast<double>(load.tasks.size()));
    if (const double capacity = gbit_per_s_between(from, to) * gb_per_gbit_; capacity > 0) {
      load.expected = std::min(load.expected, capacity);
      load.nominal = std::min(load.nominal, capacity);
    }
    for (const int site : {from, to}) {
      if (load.expected >= nearly_full * speed_that_fills(site)) load.filled.push_back(site);
    }
    load.is_uneven = summarize(std::move(shares)).cv() > 0.15;
    return load;
  }

  const Run& run_;
  const Sites& sites_;
  PairSpeeds pair_speeds_;
  double usual_speed_ = 0;  // Of a pair.
  double gb_per_gbit_ = 0;  // What a pair carries for each Gbit/s of its cable.
};

}  // namespace

std::vector<LeafLoad> find_leaf_loads(const Run& run, const Standards& standards) {
  return standards.sites().empty() ? std::vector<LeafLoad>{} : LoadFinder{run, standards}.find();
}

}  // namespace shakedown::judge
