#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/component.hpp"

// The network between the hosts. A Component of the kind leaf or spine indexes Fabric::switches, and one of
// the kind cable indexes Fabric::cables.
namespace shakedown {

enum class FabricSource {
  slurm_tree,    // Says which hosts share a switch. Its spines and cables need not be the real ones.
  slurm_blocks,  // Each block stands as a leaf, with nothing above it.
  dump,          // ibnetdiscover's: every switch, adapter and cable that was up.
};
constexpr auto names_of(FabricSource) { return std::array{"slurm_tree", "slurm_blocks", "dump"}; }

struct Switch {
  std::string name;  // Unique in the fabric.
  std::string guid;  // As normal_guid() spells it. Empty from Slurm.
  int level = 0;     // 0 for a leaf, and one more for each tier above.
  int ports = 0;     // 0 if unknown.
};

// A NIC as the fabric knows it. From Slurm, it stands for a whole host.
struct Adapter {
  std::string guid;       // The node GUID. Empty from Slurm.
  std::string host_name;  // What the adapter or Slurm calls its host; empty if it has a factory description.
  std::string device;     // "mlx5_0", "HCA-1".
  std::optional<std::size_t> host;  // An index into Inventory::hosts, if the run has that host.
  std::optional<int> nic;           // Nic::index there, if a NIC has this GUID.
};

// It leads from an adapter or a switch up to a switch, or across to one of the same level.
struct Cable {
  bool from_adapter = false;
  std::size_t from = 0;  // An index into Fabric::adapters or Fabric::switches.
  std::size_t to = 0;    // An index into Fabric::switches.
  // From Slurm, the rest is 0 or empty.
  int from_port = 0;
  int to_port = 0;
  int width = 0;      // Lanes.
  std::string speed;  // Of a lane: "NDR".

  // 400 for 4xNDR; 0 if unknown.
  double gbit_per_s() const;
};

struct Fabric {
  FabricSource source = FabricSource::dump;
  std::string origin;  // For people: the file's name, "scontrol show topology" or "SLURM_TOPOLOGY_ADDR".
  std::vector<Switch> switches;
  std::vector<Adapter> adapters;
  std::vector<Cable> cables;

  // Whether the cables are the real ones, so that uplinks can be counted and rails told apart.
  bool knows_cables() const { return source == FabricSource::dump; }
};

// Whether every index points at something, in a run of so many hosts.
bool is_consistent(const Fabric& fabric, std::size_t host_count);

// 16 lower-case hex digits, from "0x2c9030004e938" or "0002:c903:0004:e938". Nothing if it is no GUID.
std::optional<std::string> normal_guid(std::string_view text);

// A leaf at level 0, and a spine above.
Component switch_component(const Fabric& fabric, std::size_t index);
Component cable_component(std::size_t index);
// "node7 mlx5_0", or else "adapter 0x...".
std::string adapter_name(const Adapter& adapter);
// "node7 mlx5_0 port 1 to leaf1 port 7".
std::string cable_name(const Fabric& fabric, std::size_t index);
// A leaf, spine or cable as findings name it.
FabricComponent named_component(const Fabric& fabric, const Component& component);

// Quick answers about a fabric, which must outlive it. Without a fabric, no host has a leaf.
class FabricMap {
 public:
  using Indexes = std::vector<std::size_t>;

  explicit FabricMap(const Inventory& inventory);
  FabricMap(const Fabric* fabric, std::size_t host_count);

  // The cable of a host's NIC. From Slurm, every NIC has its host's first.
  std::optional<std::size_t> cable_of(std::size_t host, int nic) const;
  std::optional<std::size_t> leaf_of(std::size_t host, int nic) const;
  // Ascending. One for each rail in a rail-optimised fabric; none if the fabric lacks the host.
  Indexes leaves_of(std::size_t host) const;
  // The run's hosts on a switch, or anywhere under it. Ascending.
  Indexes hosts_under(std::size_t switch_index) const;

  // These list cables.
  const Indexes& cables_of(std::size_t host) const { return of_host_[host]; }
  const Indexes& adapter_cables(std::size_t switch_index) const { return from_adapters_[switch_index]; }
  const Indexes& uplinks(std::size_t switch_index) const { return up_[switch_index]; }
  const Indexes& downlinks(std::size_t switch_index) const { return down_[switch_index]; }

 private:
  const Fabric* fabric_;
  std::vector<Indexes> of_host_, from_adapters_, up_, down_;
};

}  // namespace shakedown
