#include "judge/signoff/delivery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/result_readings.hpp"
#include "model/serialize.hpp"

namespace shakedown::judge {
namespace {

std::vector<Component> devices_of(const Inventory& inventory, std::size_t host) {
  std::vector<Component> devices;
  for (const Gpu& gpu : inventory.hosts[host].gpus)
    devices.push_back(part_of(host, ComponentKind::gpu, gpu.index));
  for (const Nic& nic : inventory.hosts[host].nics)
    devices.push_back(part_of(host, ComponentKind::nic, nic.index));
  return devices;
}

bool has_slot(const Inventory& inventory, const Component& slot) {
  return std::ranges::count(devices_of(inventory, slot.host), slot) > 0;
}

void forget_identity(Host& host, const Component& slot) {
  if (slot.kind == ComponentKind::gpu) {
    Gpu& gpu = *std::ranges::find(host.gpus, slot.index, &Gpu::index);
    GpuState state = state_of(gpu);
    state.serial.clear();
    gpu.uuid.clear();
    gpu.facts = encode(state);
  } else {
    Nic& nic = *std::ranges::find(host.nics, slot.index, &Nic::index);
    NicState state = state_of(nic);
    state.guid.clear();
    nic.facts = encode(state);
  }
}

std::vector<Component> changed_slots(const Inventory& then, std::size_t host, const Inventory& now,
                                     std::size_t id) {
  std::vector<Component> changed;
  for (const Component& device : devices_of(then, host)) {
    const Component slot = part_of(id, device.kind, device.index);
    if (!has_slot(now, slot) || identity_of(then, device) != identity_of(now, slot))
      changed.push_back(device);
  }
  // A GPU that has got its own adapter back was measured through another.
  for (const Gpu& gpu : then.hosts[host].gpus) {
    const Gpu* current = now.hosts[id].find_gpu(gpu.index);
    if (current != nullptr && gpu.nic && current->nic != gpu.nic)
      changed.push_back(part_of(host, ComponentKind::nic, *gpu.nic));
  }
  return changed;
}

}  // namespace

std::vector<HostThen> Delivery::add(const Run& run) {
  note_shared_identities(run.inventory);
  std::vector<HostThen> hosts;
  for (std::size_t index = 0; index < run.inventory.hosts.size(); ++index) {
    const Host& host = run.inventory.hosts[index];
    const auto [id, is_new] = ids_.try_emplace(host.name, ids_.size());
    if (is_new) add_host(run, index);
    if (!is_new) adopt_hidden_gpus(host, id->second);
    register_parts(id->second);
    HostThen& then =
        hosts.emplace_back(HostThen{.id = id->second,
                                    .is_latest = is_new,
                                    .hid_gpus = std::ranges::any_of(host.unseen_gpus, &UnseenGpu::withheld),
                                    .changed = changed_slots(run.inventory, index, inventory_, id->second)});
    for (const Gpu& gpu : host.gpus) then.gpus.insert(gpu.index);
  }
  return hosts;
}

void Delivery::note_shared_identities(const Inventory& inventory) {
  std::set<std::string> seen;
  for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
    for (const Component& device : devices_of(inventory, host)) {
      std::string identity = identity_of(inventory, device);
      if (!seen.insert(identity).second) shared_.insert(std::move(identity));
    }
  }
}

void Delivery::add_host(const Run& run, std::size_t host) {
  if (run.info.options.host_only) without_gpus_by_choice_.insert(inventory_.hosts.size());
  inventory_.hosts.push_back(run.inventory.hosts[host]);
  std::ranges::copy_if(run.inventory.ranks, std::back_inserter(ranks_.emplace_back()),
                       [&](const Rank& rank) { return rank.host == host; });
}

// A GPU that a later job was not given has not left its host.
void Delivery::adopt_hidden_gpus(const Host& then, std::size_t id) {
  Host& now = inventory_.hosts[id];
  const bool had_none = !then.gpus.empty() && without_gpus_by_choice_.erase(id) > 0 && now.gpus.empty();
  if (had_none) {
    now.unseen_gpus = then.unseen_gpus;
    now.no_gpu_reason.clear();
    now.versions.insert(then.versions.begin(), then.versions.end());
  }
  const std::size_t seen = now.gpus.size();
  for (const Gpu& gpu : then.gpus) {
    const auto is_it = [&](const UnseenGpu& unseen) { return unseen.withheld && unseen.index == gpu.index; };
    if (std::erase_if(now.unseen_gpus, is_it) == 0 && !had_none) continue;
    Gpu& adopted = now.gpus.emplace_back(gpu);
    adopted.rank = now.ranks.empty() ? 0 : now.ranks.front();
    adopted.visible_to = now.ranks;
  }
  if (now.gpus.size() == seen) return;
  for (Gpu& gpu : now.gpus) {
    if (const Gpu* earlier = then.find_gpu(gpu.index)) gpu.peers = earlier->peers;
  }
  std::ranges::sort(now.gpus, {}, &Gpu::index);
}

void Delivery::register_parts(std::size_t id) {
  for (const Component& slot : devices_of(inventory_, id)) {
    const std::string identity = identity_of(inventory_, slot);
    if (identity.empty() || shared_.contains(identity)) continue;
    const Component& place = places_.try_emplace(identity, slot).first->second;
    if (place == slot) continue;
    vacancies_.push_back(
        {.host = id,
         .part = label_of(slot),
         .message = fmt::format("{} has moved to {}, and no run has seen what took its place", identity,
                                place_of(inventory_, place)),
         .fix = "run again on this host, and add that run to the sign-off"});
    forget_identity(inventory_.hosts[id], slot);
  }
}

std::optional<Component> Delivery::find(const Component& slot, const std::string& identity) const {
  if (const auto place = places_.find(identity); place != places_.end() && !shared_.contains(identity))
    return place->second;
  // Only two identities that differ show a replacement.
  const std::string now = identity_of(inventory_, slot);
  const bool is_there = has_slot(inventory_, slot) && (now == identity || now.empty() || identity.empty());
  return is_there ? std::optional{slot} : std::nullopt;
}

Inventory Delivery::renumbered(const std::vector<std::size_t>& index_of) const {
  std::vector<std::size_t> ids(index_of.size());
  for (std::size_t id = 0; id < ids.size(); ++id) ids[index_of[id]] = id;
  Inventory inventory;
  for (const std::size_t id : ids) {
    std::map<int, int> numbers;
    for (Rank rank : ranks_[id]) {
      rank.rank = numbers[rank.rank] = static_cast<int>(inventory.ranks.size());
      rank.host = inventory.hosts.size();
      inventory.ranks.push_back(std::move(rank));
    }
    Host& host = inventory.hosts.emplace_back(inventory_.hosts[id]);
    for (int& rank : host.ranks) rank = numbers[rank];
    for (Gpu& gpu : host.gpus) {
      gpu.rank = numbers[gpu.rank];
      for (int& rank : gpu.visible_to) rank = numbers[rank];
    }
  }
  return inventory;
}

}  // namespace shakedown::judge
