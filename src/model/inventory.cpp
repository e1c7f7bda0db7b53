#include "model/inventory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

Cpus flatten(const std::vector<Cpus>& cores) {
  Cpus cpus;
  for (const Cpus& core : cores) cpus.insert(cpus.end(), core.begin(), core.end());
  std::sort(cpus.begin(), cpus.end());
  return cpus;
}

template <typename Item, typename Key>
const Item* find_by(const std::vector<Item>& items, Key key, int value) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Item& item) { return item.*key == value; });
  return found == items.end() ? nullptr : &*found;
}

template <typename Wanted>
const NumaNode& nearest_node(const Host& host, const NumaNode* start, Wanted wanted) {
  if (wanted(*start)) return *start;
  for (const int id : start->neighbours) {
    const NumaNode* node = host.find_numa(id);
    if (node != nullptr && wanted(*node)) return *node;
  }
  throw UsageError{printable(host.name) + " gives this job no NUMA node with CPUs or none with memory",
                   "give the job a whole node"};
}

}  // namespace

Cpus NumaNode::cpus() const { return flatten(cores); }
Cpus Binding::cpus() const { return flatten(cores); }

std::vector<int> Gpu::all_nics() const {
  std::vector<int> all = extra_nics;
  if (nic) all.insert(all.begin(), *nic);
  return all;
}

const PeerLink* Gpu::link_to(int peer) const { return find_by(peers, &PeerLink::gpu, peer); }
const Gpu* Host::find_gpu(int index) const { return find_by(gpus, &Gpu::index, index); }
const Nic* Host::find_nic(int index) const { return find_by(nics, &Nic::index, index); }
const NumaNode* Host::find_numa(int id) const { return find_by(numa_nodes, &NumaNode::id, id); }

Binding Host::binding_on(int numa) const {
  const NumaNode* node = find_numa(numa);
  if (node == nullptr) throw Error{fmt::format("{} has no NUMA node {}", name, numa), "report this as a bug"};
  const NumaNode& cpu = nearest_node(*this, node, [](const NumaNode& other) { return !other.cores.empty(); });
  const NumaNode& memory =
      nearest_node(*this, node, [](const NumaNode& other) { return other.holds_host_memory; });
  return {.cpu_numa = cpu.id, .memory_numa = memory.id, .cores = cpu.cores};
}

std::string gpu_part(int index) { return fmt::format("gpu{}", index); }
std::string nic_part(int index) { return fmt::format("nic{}", index); }
std::string numa_part(int id) { return fmt::format("numa{}", id); }

std::optional<int> part_number(const std::string& part, std::string_view kind) {
  if (!part.starts_with(kind)) return std::nullopt;
  return to_number<int>(std::string_view{part}.substr(kind.size()), 10);
}

std::optional<std::string> normal_pci_address(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() != 3 || fields[0].size() < 4 || fields[0].size() > 8) return std::nullopt;
  const auto slot = split(fields[2], '.');
  const auto domain = to_number<std::uint32_t>(fields[0], 16);
  const auto bus = to_number<std::uint8_t>(fields[1], 16);
  const auto device = to_number<std::uint8_t>(slot.front(), 16);
  const auto function = to_number<std::uint8_t>(slot.back(), 16);
  if (slot.size() != 2 || !domain || !bus || !device || !function || *function > 7) return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *device, *function);
}

bool pci_before(const std::string& left, const std::string& right) {
  return left.size() != right.size() ? left.size() < right.size() : left < right;
}

}  // namespace shakedown
