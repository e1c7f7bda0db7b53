#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "model/fabric.hpp"

namespace shakedown {

// Where data enters the fabric. For a NIC that is its leaf, and for a whole host the leaves of its unit. One
// of Slurm's leaves may stand for a switch on each rail, so there each rail is a site of its own.
struct Site {
  std::vector<std::size_t> leaves;  // Indexes into Fabric::switches, ascending.
  std::vector<Component> ends;      // The run's NICs, or its hosts, that are there. Ascending.
  int rail = 0;                     // Of its first NIC.
  int pod = 0;                      // Alike for sites whose leaves meet one tier up.
};

// The sites of a run. Without a fabric there are none, and no task crosses between leaves.
class Sites {
 public:
  static constexpr int unknown = -1;

  explicit Sites(const Inventory& inventory);

  bool empty() const { return sites_.empty(); }
  const std::vector<Site>& all() const { return sites_; }
  const Site& operator[](int site) const { return sites_[static_cast<std::size_t>(site)]; }
  const FabricMap& map() const { return map_; }

  int site_of(const Component& end) const;
  // Those of the two ends of a task between two hosts. Nothing unless both are known.
  std::optional<std::pair<int, int>> sites_of(const Task& task) const;
  // Whether the task's data is known to go from one leaf to another.
  bool is_across_leaves(const Task& task) const;

  std::vector<Component> leaves_at(int site) const;
  // The switches one tier above its leaves. Ascending.
  std::vector<Component> spines_above(int site) const;

  // What a leaf's uplinks carry, and one NIC's cable. 0 unless the fabric is from a dump.
  double uplink_gbit_per_s(int site) const;
  double cable_gbit_per_s(const Component& nic) const;
  // Whether these NICs of the site are enough to fill its uplinks. Slurm does not count uplinks, so there it
  // takes all of the leaf's hosts.
  bool can_fill_uplinks(int site, const std::vector<Component>& nics) const;

 private:
  void add_nics(std::size_t host, std::map<std::pair<std::size_t, int>, int>& numbers);
  void add_host(std::size_t host, std::map<std::size_t, int>& unit_of_leaf);
  void find_pods();

  const Inventory& inventory_;
  FabricMap map_;
  std::vector<Site> sites_;
  std::vector<int> of_host_;
  std::vector<std::map<int, int>> of_nic_;  // By host, then by index.
};

// Whether the test is one of many flows that fill a leaf's uplinks together. Only their sum means anything.
inline constexpr std::string_view uplink_flow_metric = "uplinks/leaf_to_leaf";
inline bool is_uplink_flow(const Test& test) { return test.metric == uplink_flow_metric; }

}  // namespace shakedown
