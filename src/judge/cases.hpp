#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/component.hpp"

namespace shakedown::judge {

// A finding, with what the rest of the judge needs to know about it.
struct Case {
  Finding finding;
  // Slow tests of these kinds that involve its part are its symptoms, not faults of their own.
  std::set<Resource> explains;
  // Hosts that cannot pass, though nothing shows that they are bad.
  std::vector<std::size_t> in_doubt;
  // The NICs whose slow results with other leaves are its symptoms. Ascending.
  std::vector<Component> cut_off;
  // Whether it says that some of a GPU's NVLinks are down, which may be its tray's or a switch's doing.
  bool has_lost_nvlinks = false;
};

using Cases = std::vector<Case>;

inline const std::set<Resource> every_resource{Resource::none,        Resource::pcie,   Resource::hbm,
                                               Resource::peer_link,   Resource::nic,    Resource::network,
                                               Resource::host_memory, Resource::compute};

// What else is slow when this is.
inline std::set<Resource> downstream_of(Resource resource) {
  switch (resource) {
    case Resource::pcie:
      return {Resource::pcie, Resource::nic, Resource::network};
    case Resource::hbm:
    case Resource::compute:
      return {Resource::hbm, Resource::compute, Resource::none};
    case Resource::peer_link:
    case Resource::nic:
      return {resource, Resource::network};
    case Resource::host_memory:
      return {Resource::host_memory, Resource::pcie, Resource::none};
    default:
      return {resource};
  }
}

// Counts votes; the highest value wins a tie.
template <typename Value>
class Majority {
 public:
  void add(const Value& value) { ++votes_[value], ++total_; }
  std::optional<Value> winner() const {
    if (votes_.empty()) return std::nullopt;
    return std::max_element(votes_.rbegin(), votes_.rend(),
                            [](const auto& left, const auto& right) { return left.second < right.second; })
        ->first;
  }
  bool is_clear() const { return !votes_.empty() && 2 * votes_.at(*winner()) > total_; }

 private:
  std::map<Value, std::size_t> votes_;
  std::size_t total_ = 0;
};

}  // namespace shakedown::judge
