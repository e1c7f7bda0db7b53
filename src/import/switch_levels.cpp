// A dump does not say which switches are leaves. Having adapters is not enough to tell: storage or a subnet
// manager may hang on a spine, and a leaf may have no hosts yet.

#include <algorithm>
#include <set>

#include "import/fabric_file.hpp"
#include "model/disjoint_sets.hpp"

namespace shakedown::logs {
namespace {

constexpr int unreached = -1;

class Leveller {
 public:
  explicit Leveller(const Fabric& fabric)
      : count_{fabric.switches.size()}, adapters_(count_), links_(count_), neighbours_(count_) {
    for (const Cable& cable : fabric.cables) {
      if (cable.from_adapter) {
        most_adapters_ = std::max(most_adapters_, ++adapters_[cable.to]);
        continue;
      }
      ++links_[cable.from], ++links_[cable.to];
      neighbours_[cable.from].insert(cable.to);
      neighbours_[cable.to].insert(cable.from);
    }
  }

  std::vector<int> levels() {
    for (std::size_t at = 0; at < count_; ++at) {
      if (is_surely_a_leaf(at)) leaves_.insert(at);
    }
    measure_from_leaves();
    // A pod with few hosts lies beyond the cores, as seen from the others.
    for (std::size_t at = 0; at < count_; ++at) {
      if (adapters_[at] > 0 && (levels_[at] == unreached || levels_[at] > 2)) leaves_.insert(at);
    }
    measure_from_leaves();
    add_idle_leaves();
    measure_from_leaves();
    std::ranges::replace(levels_, unreached, 0);
    return levels_;
  }

 private:
  bool is_surely_a_leaf(std::size_t at) const {
    if (adapters_[at] == 0) return false;
    if (adapters_[at] >= links_[at]) return true;
    const auto fuller = std::ranges::count_if(
        neighbours_[at], [&](std::size_t other) { return adapters_[other] > adapters_[at]; });
    const bool is_above_leaves = fuller > 1 && 2 * fuller > std::ssize(neighbours_[at]);
    return !is_above_leaves && 4 * adapters_[at] > most_adapters_;
  }

  void measure_from_leaves() {
    levels_.assign(count_, unreached);
    std::vector<std::size_t> queue{leaves_.begin(), leaves_.end()};
    for (const std::size_t leaf : leaves_) levels_[leaf] = 0;
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const std::size_t other : neighbours_[queue[next]]) {
        if (levels_[other] != unreached) continue;
        levels_[other] = levels_[queue[next]] + 1;
        queue.push_back(other);
      }
    }
  }

  // A core and a leaf with few hosts both lie two hops from a full leaf. The core joins pods; the leaf hangs
  // on the spines of one.
  void add_idle_leaves() {
    DisjointSets pods{count_};
    for (const std::size_t leaf : leaves_) {
      for (const std::size_t other : neighbours_[leaf]) pods.join(leaf, other);
    }
    std::vector<std::size_t> spines(count_);
    for (std::size_t at = 0; at < count_; ++at) spines[pods.find(at)] += levels_[at] == 1 ? 1 : 0;
    for (std::size_t at = 0; at < count_; ++at) {
      if (levels_[at] != 2) continue;
      const std::size_t pod = pods.find(*neighbours_[at].begin());
      const bool is_in_one_pod =
          std::ranges::all_of(neighbours_[at], [&](std::size_t other) { return pods.find(other) == pod; });
      if (is_in_one_pod && (adapters_[at] > 0 || 2 * neighbours_[at].size() > spines[pod]))
        leaves_.insert(at);
    }
  }

  std::size_t count_;
  std::vector<std::size_t> adapters_;
  std::vector<std::size_t> links_;  // To other switches.
  std::vector<std::set<std::size_t>> neighbours_;
  std::size_t most_adapters_ = 0;
  std::set<std::size_t> leaves_;
  std::vector<int> levels_;
};

}  // namespace

void assign_levels(Fabric& fabric) {
  const std::vector<int> levels = Leveller{fabric}.levels();
  for (std::size_t at = 0; at < levels.size(); ++at) fabric.switches[at].level = levels[at];
  for (Cable& cable : fabric.cables) {
    if (cable.from_adapter || levels[cable.from] <= levels[cable.to]) continue;
    std::swap(cable.from, cable.to);
    std::swap(cable.from_port, cable.to_port);
  }
}

}  // namespace shakedown::logs
