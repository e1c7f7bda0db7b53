#include "model/sites.hpp"

#include <algorithm>
#include <set>

#include "model/gpu_ends.hpp"
#include "model/route.hpp"

namespace shakedown {
namespace {

// The rail of each NIC that serves a GPU, or of each RDMA adapter if none does.
std::map<int, int> rails_of(const Host& host) {
  constexpr int most_gpus = 1024;
  std::map<int, int> rails;
  for (const Gpu& gpu : host.gpus) {
    int earlier = 0;
    for (const int nic : gpu.all_nics()) rails.try_emplace(nic, gpu.index + most_gpus * earlier++);
  }
  if (!rails.empty()) return rails;
  for (const Nic& nic : host.nics) {
    if (nic.rdma) rails[nic.index] = nic.index;
  }
  return rails;
}

}  // namespace

Sites::Sites(const Inventory& inventory)
    : inventory_{inventory},
      map_{inventory},
      of_host_(inventory.hosts.size(), unknown),
      of_nic_(inventory.hosts.size()) {
  if (!inventory.fabric) return;
  std::map<std::pair<std::size_t, int>, int> numbers;
  std::map<std::size_t, int> unit_of_leaf;
  for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
    add_nics(host, numbers);
    add_host(host, unit_of_leaf);
  }
  for (const auto& [leaf, unit] : unit_of_leaf) sites_[static_cast<std::size_t>(unit)].leaves.push_back(leaf);
  find_pods();
}

void Sites::add_nics(std::size_t host, std::map<std::pair<std::size_t, int>, int>& numbers) {
  for (const auto& [nic, rail] : rails_of(inventory_.hosts[host])) {
    const auto leaf = map_.leaf_of(host, nic);
    if (!leaf) continue;
    const auto [number, is_new] = numbers.try_emplace({*leaf, inventory_.fabric->knows_cables() ? 0 : rail},
                                                      static_cast<int>(sites_.size()));
    if (is_new) sites_.push_back({.leaves = {*leaf}, .rail = rail});
    sites_[static_cast<std::size_t>(number->second)].ends.push_back(part_of(host, ComponentKind::nic, nic));
    of_nic_[host][nic] = number->second;
  }
}

// A host joins the unit of most of its leaves, so that a missing or stray cable does not set it apart.
void Sites::add_host(std::size_t host, std::map<std::size_t, int>& unit_of_leaf) {
  std::vector<std::size_t> leaves;
  for (const auto& [nic, site] : of_nic_[host]) leaves.push_back((*this)[site].leaves.front());
  if (leaves.empty()) leaves = map_.leaves_of(host);
  if (leaves.empty()) return;
  std::map<int, std::size_t> votes;
  for (const std::size_t leaf : leaves) {
    const auto known = unit_of_leaf.find(leaf);
    ++votes[known == unit_of_leaf.end() ? static_cast<int>(sites_.size()) : known->second];
  }
  const int unit = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  if (unit == std::ssize(sites_)) sites_.emplace_back();
  for (const std::size_t leaf : leaves) unit_of_leaf.try_emplace(leaf, unit);
  sites_[static_cast<std::size_t>(unit)].ends.push_back(whole_host(host));
  of_host_[host] = unit;
}

void Sites::find_pods() {
  std::map<Component, int> pod_of_spine;
  for (int site = 0; site < std::ssize(sites_); ++site) {
    int& pod = sites_[static_cast<std::size_t>(site)].pod = site;
    const std::vector<Component> spines = spines_above(site);
    for (const Component& spine : spines) {
      if (const auto known = pod_of_spine.find(spine); known != pod_of_spine.end()) pod = known->second;
    }
    if ((*this)[site].ends.front().kind != ComponentKind::nic) continue;
    for (const Component& spine : spines) pod_of_spine.try_emplace(spine, pod);
  }
}

int Sites::site_of(const Component& end) const {
  if (end.kind == ComponentKind::host) return of_host_[end.host];
  if (end.kind != ComponentKind::nic) return unknown;
  const auto found = of_nic_[end.host].find(end.index);
  return found == of_nic_[end.host].end() ? unknown : found->second;
}

std::optional<std::pair<int, int>> Sites::sites_of(const Task& task) const {
  if (empty() || task.hosts.size() != 2) return std::nullopt;
  const std::vector<Component> ends = route_of(inventory_, task).ends;
  const std::pair sites{site_of(ends.front()), site_of(ends.back())};
  return sites.first == unknown || sites.second == unknown ? std::nullopt : std::optional{sites};
}

bool Sites::is_across_leaves(const Task& task) const {
  if (is_between_trays(task)) return false;
  if (const auto sites = sites_of(task)) return (*this)[sites->first].leaves != (*this)[sites->second].leaves;
  const int first = of_host_[task.hosts.front()];
  return first != unknown && std::ranges::any_of(task.hosts, [&](std::size_t host) {
           return of_host_[host] != unknown && of_host_[host] != first;
         });
}

std::vector<Component> Sites::leaves_at(int site) const {
  std::vector<Component> leaves;
  for (const std::size_t leaf : (*this)[site].leaves)
    leaves.push_back(switch_component(*inventory_.fabric, leaf));
  return leaves;
}

std::vector<Component> Sites::spines_above(int site) const {
  const Fabric& fabric = *inventory_.fabric;
  std::set<Component> spines;
  for (const std::size_t leaf : (*this)[site].leaves) {
    for (const std::size_t cable : map_.uplinks(leaf))
      spines.insert(switch_component(fabric, fabric.cables[cable].to));
  }
  return {spines.begin(), spines.end()};
}

double Sites::uplink_gbit_per_s(int site) const {
  double sum = 0;
  for (const std::size_t cable : map_.uplinks((*this)[site].leaves.front()))
    sum += inventory_.fabric->cables[cable].gbit_per_s();
  return sum;
}

double Sites::cable_gbit_per_s(const Component& nic) const {
  return inventory_.fabric->cables[map_.cable_of(nic.host, nic.index).value()].gbit_per_s();
}

bool Sites::can_fill_uplinks(int site, const std::vector<Component>& nics) const {
  if (!inventory_.fabric->knows_cables())
    return nics.size() >= map_.adapter_cables((*this)[site].leaves.front()).size();
  double sum = 0;
  for (const Component& nic : nics) sum += cable_gbit_per_s(nic);
  return sum >= uplink_gbit_per_s(site);
}

}  // namespace shakedown
