// hwloc is real here, but it is given the scenario's topology, and binding is only remembered.

#include <map>
#include <mutex>
#include <utility>

#include "tests/sim/machine.hpp"
#include "tests/sim/topology_xml.hpp"
#include "topology/hwloc_tree.hpp"

namespace shakedown::sim {
namespace {

hwloc_topology_t given_xml = nullptr;
std::optional<Cpus> bound_cpus;
std::mutex areas_lock;
std::map<const char*, std::pair<std::size_t, int>> areas;  // Size and node, by start.

}  // namespace

std::optional<int> numa_of(const void* memory) {
  const std::lock_guard guard{areas_lock};
  const auto* address = static_cast<const char*>(memory);
  const auto after = areas.upper_bound(address);
  if (after == areas.begin()) return std::nullopt;
  const auto& [start, area] = *std::prev(after);
  return address < start + area.first ? std::optional{area.second} : std::nullopt;
}

extern "C" {

int __real_hwloc_topology_load(hwloc_topology_t tree);
int __real_hwloc_topology_set_xmlbuffer(hwloc_topology_t tree, const char* text, int size);

int __wrap_hwloc_topology_set_xmlbuffer(hwloc_topology_t tree, const char* text, int size) {
  given_xml = tree;
  return __real_hwloc_topology_set_xmlbuffer(tree, text, size);
}

int __wrap_hwloc_topology_load(hwloc_topology_t tree) {
  if (std::exchange(given_xml, nullptr) == tree) return __real_hwloc_topology_load(tree);
  const std::string xml = seen_topology(this_host());
  if (__real_hwloc_topology_set_xmlbuffer(tree, xml.c_str(), static_cast<int>(xml.size() + 1)) != 0)
    return -1;
  return __real_hwloc_topology_load(tree);
}

int __wrap_hwloc_set_cpubind(hwloc_topology_t tree, hwloc_const_cpuset_t cpus, int /*flags*/) {
  if (hwloc_bitmap_isincluded(cpus, hwloc_topology_get_allowed_cpuset(tree)) == 0) return -1;
  bound_cpus = topology::to_numbers(cpus);
  return 0;
}

int __wrap_hwloc_get_cpubind(hwloc_topology_t tree, hwloc_cpuset_t cpus, int /*flags*/) {
  if (!bound_cpus) return hwloc_bitmap_copy(cpus, hwloc_topology_get_allowed_cpuset(tree));
  return hwloc_bitmap_copy(cpus, topology::to_bitmap(*bound_cpus).get());
}

int __wrap_hwloc_set_area_membind(hwloc_topology_t /*tree*/, const void* memory, std::size_t size,
                                  hwloc_const_bitmap_t nodes, hwloc_membind_policy_t /*policy*/,
                                  int /*flags*/) {
  int node = hwloc_bitmap_first(nodes);
  if (Part{this_host(), numa_part(node)}.has("misplaced_pages"))
    node = machine().find_numa(node)->neighbours.at(0);
  const std::lock_guard guard{areas_lock};
  const auto* start = static_cast<const char*>(memory);
  areas.erase(areas.lower_bound(start), areas.lower_bound(start + size));
  areas[start] = {size, node};
  return 0;
}

int __wrap_hwloc_get_area_memlocation(hwloc_topology_t /*tree*/, const void* memory, std::size_t /*size*/,
                                      hwloc_bitmap_t nodes, int /*flags*/) {
  const auto node = numa_of(memory);
  return node ? hwloc_bitmap_only(nodes, static_cast<unsigned>(*node)) : -1;
}

}  // extern "C"
}  // namespace shakedown::sim
