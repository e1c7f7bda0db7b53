#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "import/fabric_file.hpp"
#include "import/hosts.hpp"
#include "model/host_names.hpp"
#include "model/result_readings.hpp"

namespace shakedown::logs {
namespace {

std::size_t count_joined(const Fabric& fabric) {
  std::set<std::size_t> hosts;
  for (const Adapter& adapter : fabric.adapters) {
    if (adapter.host) hosts.insert(*adapter.host);
  }
  return hosts.size();
}

// Empty for an IP address.
std::string short_key(const std::string& name) {
  return is_ip_address(name) ? "" : lower_case(short_host_name(name));
}

// Finds what has a key, unless two things have it.
template <typename Value>
class UniqueKeys {
 public:
  void add(const std::string& key, const Value& value) {
    const auto [known, is_new] = values_.emplace(key, value);
    if (key.empty() || known->second != value) known->second.reset();
  }
  std::optional<Value> find(const std::string& key) const {
    const auto known = values_.find(key);
    return known == values_.end() ? std::nullopt : known->second;
  }

 private:
  std::map<std::string, std::optional<Value>> values_;
};

std::size_t join_by_guid(Fabric& fabric, const std::vector<Host>& hosts) {
  UniqueKeys<std::pair<std::size_t, const Nic*>> nics;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Nic& nic : hosts[host].nics) {
      nics.add(normal_guid(state_of(nic).guid).value_or(""), {host, &nic});
    }
  }
  std::set<std::size_t> unnamed;
  for (Adapter& adapter : fabric.adapters) {
    const auto found = nics.find(adapter.guid);
    if (!found) continue;
    adapter.host = found->first;
    adapter.nic = found->second->index;
    if (adapter.host_name.empty()) unnamed.insert(found->first);
  }
  // The others keep the dump's names, which compare with those of hosts outside the run.
  for (Adapter& adapter : fabric.adapters) {
    if (!adapter.host || !unnamed.contains(*adapter.host)) continue;
    adapter.host_name = hosts[*adapter.host].name;
    adapter.device = nics.find(adapter.guid)->second->device;
  }
  return count_joined(fabric);
}

std::map<std::string, std::size_t, NaturalOrder> count_adapters(const Fabric& fabric) {
  std::map<std::string, std::size_t, NaturalOrder> counts;
  for (const Cable& cable : fabric.cables) {
    if (cable.from_adapter) ++counts[fabric.adapters[cable.from].host_name];
  }
  counts.erase("");
  return counts;
}

}  // namespace

std::size_t join_by_name(Fabric& fabric, const std::vector<Host>& hosts) {
  UniqueKeys<std::size_t> by_name;
  UniqueKeys<std::size_t> by_short_name;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const std::string& name = hosts[host].slurm_node.empty() ? hosts[host].name : hosts[host].slurm_node;
    by_name.add(name, host);
    by_short_name.add(short_key(name), host);
  }
  std::set<std::size_t> exact;
  UniqueKeys<std::string> in_fabric;
  for (Adapter& adapter : fabric.adapters) {
    adapter.host = by_name.find(adapter.host_name);
    if (adapter.host) exact.insert(*adapter.host);
    in_fabric.add(short_key(adapter.host_name), adapter.host_name);
  }
  for (Adapter& adapter : fabric.adapters) {
    const std::string name = short_key(adapter.host_name);
    const auto host = by_short_name.find(name);
    if (!adapter.host && host && !exact.contains(*host) && in_fabric.find(name)) adapter.host = host;
  }
  return count_joined(fabric);
}

std::size_t join_to_run(Fabric& fabric, const std::vector<Host>& hosts) {
  return fabric.knows_cables() ? join_by_guid(fabric, hosts) : join_by_name(fabric, hosts);
}

std::vector<std::string> host_names_in(const Fabric& fabric) {
  std::vector<std::string> names;
  for (const auto& [name, count] : count_adapters(fabric)) names.push_back(name);
  return names;
}

std::vector<std::string> usual_hosts_in(const Fabric& fabric) {
  std::map<std::size_t, std::vector<std::string>> by_count;
  for (const auto& [name, count] : count_adapters(fabric)) by_count[count].push_back(name);
  const auto usual = std::ranges::max_element(
      by_count, {}, [](const auto& hosts) { return hosts.first * hosts.second.size(); });
  return usual == by_count.end() ? std::vector<std::string>{} : usual->second;
}

void join_to_plan(Fabric& fabric, const std::vector<Host>& hosts) {
  join_by_name(fabric, hosts);
  if (!fabric.knows_cables()) return;
  std::vector<std::map<std::string, Adapter*, NaturalOrder>> adapters(hosts.size());
  for (Adapter& adapter : fabric.adapters) {
    adapter.nic.reset();
    if (adapter.host) adapters[*adapter.host][adapter.device] = &adapter;
  }
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    auto next = adapters[host].begin();
    for (const Nic& nic : hosts[host].nics) {
      if (nic.rdma && next != adapters[host].end()) (next++)->second->nic = nic.index;
    }
  }
}

}  // namespace shakedown::logs
