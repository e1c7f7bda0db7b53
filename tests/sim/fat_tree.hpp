#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Leaves and spines whose links' capacity flows divide. The simulator and the fleets built in memory share
// it, and it knows nothing of the judge.
namespace shakedown::sim {

enum class Routing {
  adaptive,  // A flow spreads over every way that has room.
  ecmp,      // Each queue pair is hashed to one uplink and one downlink.
};

struct NetworkFlow {
  int from_host = 0;
  int from_rail = 0;
  int to_host = 0;
  int to_rail = 0;
  double demand = 0;  // What its two ends could carry.
  int queue_pairs = 1;
  std::uint64_t hash = 0;  // Decides its routes.
};

// Leaf leafU_R carries rail R of the hosts of unit U. Its uplink N leads to spine N modulo `spines`.
struct FatTree {
  int hosts_per_leaf = 0;
  int uplinks = 0;
  int spines = 0;
  Routing routing = Routing::adaptive;
  // By the switch's name. A leaf loses its last uplinks.
  std::map<std::string, int> uplinks_down;
  std::map<std::string, double> speeds;  // Of all its ports, as a fraction.

  bool operator==(const FatTree&) const = default;

  std::string leaf_of(int host, int rail) const;
  static std::string spine_name(int index);

  // Each flow's max-min fair rate, if every port carries `port_rate` in each direction.
  std::vector<double> share(const std::vector<NetworkFlow>& flows, double port_rate) const;
};

struct CabledHost {
  std::string name;
  struct Adapter {
    int rail = 0;
    std::string device;
    std::uint64_t guid = 0;
  };
  std::vector<Adapter> adapters;
};

// The tree without its faults, as ibnetdiscover prints it. `speed` is a lane's: "NDR".
std::string ibnetdiscover_of(const FatTree& tree, const std::vector<CabledHost>& hosts,
                             const std::string& speed);

}  // namespace shakedown::sim
