#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "judge/evidence.hpp"
#include "model/fabric.hpp"

// What the cabling rules share. The rest of the judge uses judge/cabling.hpp.
namespace shakedown::judge {

// The names of a host's cabled adapters. Hosts with the same ones are built alike, whatever the naming
// scheme.
using Positions = std::set<std::string>;

// A host as the dump shows it, whether the run has it or not.
struct WiredHost {
  std::string name;
  std::string family;                         // Its name without digits, which tells gpu07 from storage2.
  std::size_t build = 0;                      // An index into Wiring::builds.
  std::map<std::string, std::size_t> cables;  // By position.
};

struct Wiring {
  explicit Wiring(const Inventory& inventory);

  const std::string& name_of(std::size_t switch_index) const { return fabric.switches[switch_index].name; }
  std::size_t leaf_of(std::size_t cable) const { return fabric.cables[cable].to; }
  // Of an adapter's cable. Null if the adapter names no host.
  const WiredHost* owner_of(std::size_t cable) const {
    return owners[cable] ? &hosts[*owners[cable]] : nullptr;
  }
  std::string position_of(std::size_t cable) const;
  // The run's hosts whose traffic may cross it.
  std::vector<std::size_t> users_of(std::size_t cable) const;

  const Fabric& fabric;
  FabricMap map;
  std::vector<WiredHost> hosts;
  std::vector<Positions> builds;
  std::vector<std::optional<std::size_t>> owners;  // By cable.
};

struct CablingFault {
  Severity severity = Severity::fail;
  Kind kind = Kind::missing;
  FabricComponent component;
  std::string message;
  std::string fix;
  std::vector<std::size_t> hosts;  // Those of the run that it affects.
  bool is_at_hosts = false;        // It lies at their own ports, so they cannot pass.
};

// One rule, applied to the whole fabric.
struct CablingSurvey {
  std::string name;
  std::string source;
  std::size_t count = 0;  // Of the parts that had others to compare with.
  std::vector<CablingFault> faults;
  std::vector<std::string> without_peers;
};

// The best value that is common: half have it, or at least two and a quarter. Else the commonest. So a
// faulty majority shows, and one part with more than the rest sets no standard.
template <typename Value>
Value usual_of(const std::map<Value, std::size_t>& counts) {
  std::size_t total = 0;
  for (const auto& [value, count] : counts) total += count;
  auto commonest = counts.rbegin();
  for (auto at = counts.rbegin(); at != counts.rend(); ++at) {
    if (2 * at->second >= total || (at->second >= 2 && 4 * at->second >= total)) return at->first;
    if (at->second > commonest->second) commonest = at;
  }
  return commonest->first;
}

CablingSurvey survey_uplinks(const Wiring& wiring);
CablingSurvey survey_link_rates(const Wiring& wiring, const Evidence& evidence);
CablingSurvey survey_rails(const Wiring& wiring);
CablingSurvey survey_missing_cables(const Wiring& wiring, const Run& run);

}  // namespace shakedown::judge
