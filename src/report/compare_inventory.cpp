#include "report/compare_inventory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

std::string identify(const Gpu& gpu) {
  const std::string serial = serial_of(gpu);
  return serial.empty() ? gpu.uuid : fmt::format("{} (serial {})", gpu.uuid, serial);
}

// A GPU's place is its PCI address: its number shifts when a GPU before it falls off the bus.
void compare_gpus(const Host& before, const Host& after, const std::map<std::string, std::string>& old_places,
                  std::vector<std::string>& lines) {
  const auto at_place = [](const Host& host, const Gpu& gpu) {
    const auto found = std::ranges::find(host.gpus, gpu.pci, &Gpu::pci);
    return found == host.gpus.end() ? nullptr : &*found;
  };
  // Imported logs have no UUIDs.
  const auto has_no_uuid = [](const Gpu& gpu) { return gpu.uuid.empty(); };
  if (std::ranges::any_of(before.gpus, has_no_uuid) || std::ranges::any_of(after.gpus, has_no_uuid)) return;
  for (const Gpu& gpu : after.gpus) {
    const Gpu* old = at_place(before, gpu);
    if (std::ranges::any_of(before.gpus,
                            [&](const Gpu& other) { return other.uuid == gpu.uuid && other.pci == gpu.pci; }))
      continue;
    const auto origin = old_places.find(gpu.uuid);
    lines.push_back(fmt::format("{} {}: {} {}{}", after.name, gpu_part(gpu.index),
                                old != nullptr ? "swapped " + identify(*old) + " for" : "added",
                                identify(gpu),
                                origin != old_places.end() ? ", which was " + origin->second : ""));
  }
  for (const Gpu& gpu : before.gpus) {
    if (at_place(after, gpu) == nullptr)
      lines.push_back(fmt::format("{} {}: {} is gone", before.name, gpu_part(gpu.index), identify(gpu)));
  }
}

}  // namespace

Counterparts counterparts_of(const Inventory& own, const Inventory& other) {
  if (own.hosts.size() == 1 && other.hosts.size() == 1) return {std::size_t{0}};
  std::map<std::string_view, std::size_t> indexes;
  for (std::size_t index = 0; index < other.hosts.size(); ++index)
    indexes.emplace(other.hosts[index].name, index);
  Counterparts counterparts;
  for (const Host& host : own.hosts) {
    const auto found = indexes.find(host.name);
    counterparts.push_back(found == indexes.end() ? std::nullopt : std::optional{found->second});
  }
  return counterparts;
}

void compare_inventories(const Inventory& before, const Counterparts& in_new, const Inventory& after,
                         const Counterparts& in_old, Comparison& comparison) {
  std::map<std::string, std::string> old_places;
  std::vector<std::string> only_old;
  for (std::size_t index = 0; index < before.hosts.size(); ++index) {
    const Host& host = before.hosts[index];
    for (const Gpu& gpu : host.gpus) old_places[gpu.uuid] = host.name + " " + gpu_part(gpu.index);
    if (!in_new[index]) only_old.push_back(host.name);
  }
  std::vector<std::string> only_new;
  std::map<std::string, std::vector<std::string>> hosts_by_change;
  for (std::size_t index = 0; index < after.hosts.size(); ++index) {
    const Host& host = after.hosts[index];
    if (!in_old[index]) {
      only_new.push_back(host.name);
      continue;
    }
    const Host& old = before.hosts[*in_old[index]];
    compare_gpus(old, host, old_places, comparison.parts);
    for (const auto& [name, version] : host.versions) {
      const auto was = old.versions.find(name);
      if (was == old.versions.end() || was->second == version) continue;
      hosts_by_change[fmt::format("{} {} -> {}", name, was->second, version)].push_back(host.name);
    }
  }
  for (const auto& [change, hosts] : hosts_by_change)
    comparison.versions.push_back(change + " on " + join_some(hosts));
  if (!only_old.empty())
    comparison.only_old.push_back(count_of(only_old.size(), "host") + ": " + join_some(only_old, 20));
  if (!only_new.empty())
    comparison.only_new.push_back(count_of(only_new.size(), "host") + ": " + join_some(only_new, 20));
}

}  // namespace shakedown::report
