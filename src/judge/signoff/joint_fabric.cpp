#include "judge/signoff/joint_fabric.hpp"

#include "model/host_names.hpp"
#include "model/result_readings.hpp"

namespace shakedown::judge {

void JointFabric::add(const Run& run, const std::vector<HostThen>& hosts) {
  const Fabric* older = run.inventory.fabric.get();
  if (older == nullptr) return;
  if (fabric_ && (fabric_->knows_cables() ||
                  (!older->knows_cables() && older->adapters.size() <= fabric_->adapters.size())))
    return;
  fabric_ = std::make_shared<Fabric>(*older);
  path_ = run.info.options.fabric;
  for (Adapter& adapter : fabric_->adapters) {
    if (adapter.host) adapter.host = hosts[*adapter.host].id;
  }
}

void JointFabric::give_to(Run& joined, const std::vector<std::size_t>& index_of) && {
  if (!fabric_) return;
  std::map<std::string, std::pair<std::size_t, int>> by_guid;
  std::map<std::string, std::size_t> by_name;
  for (std::size_t index = 0; index < joined.inventory.hosts.size(); ++index) {
    const Host& host = joined.inventory.hosts[index];
    for (const std::string& name : {host.name, host.slurm_node, short_host_name(host.name)})
      by_name.emplace(name, index);
    for (const Nic& nic : host.nics) {
      if (const auto guid = normal_guid(state_of(nic).guid)) by_guid.try_emplace(*guid, index, nic.index);
    }
  }
  by_name.erase("");
  // A cable stays with its slot when a NIC is swapped. Only hosts that the fabric's run lacked are looked up.
  for (Adapter& adapter : fabric_->adapters) {
    if (adapter.host) {
      adapter.host = index_of[*adapter.host];
    } else if (const auto nic = by_guid.find(adapter.guid); nic != by_guid.end()) {
      std::tie(adapter.host, adapter.nic) = nic->second;
    } else if (const auto host = by_name.find(adapter.host_name); host != by_name.end()) {
      adapter.host = host->second;
    }
  }
  joined.inventory.fabric = std::move(fabric_);
  joined.info.options.fabric = path_;
}

}  // namespace shakedown::judge
