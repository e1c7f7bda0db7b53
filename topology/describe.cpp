#include "topology/describe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace shakedown::topology {
namespace {

using Object = hwloc_obj_t;

std::vector<Object> objects_of(hwloc_topology_t tree, hwloc_obj_type_t type) {
  std::vector<Object> objects;
  for (Object next = nullptr; (next = hwloc_get_next_obj_by_type(tree, type, next)) != nullptr;)
    objects.push_back(next);
  return objects;
}

std::string info_of(Object object, const char* name) {
  const char* value = hwloc_obj_get_info_by_name(object, name);
  return value != nullptr ? value : "";
}

int id_of(Object node) { return static_cast<int>(node->os_index); }

// hwloc gives a node of memory only (HBM, CXL, a GPU's) the CPUs that are near it. A CPU really belongs to
// the narrowest node that covers it, and among equals to the lowest number.
std::map<int, Cpus> own_cpus(std::vector<Object> nodes) {
  const auto narrowness = [](Object node) {
    return std::pair{hwloc_bitmap_weight(node->cpuset), node->os_index};
  };
  std::sort(nodes.begin(), nodes.end(),
            [&](Object left, Object right) { return narrowness(left) < narrowness(right); });
  const Bitmap taken = to_bitmap({});
  std::map<int, Cpus> owned;
  for (Object node : nodes) {
    const bool overlaps = hwloc_bitmap_intersects(node->cpuset, taken.get()) != 0;
    owned[id_of(node)] = overlaps ? Cpus{} : to_numbers(node->cpuset);
    if (!overlaps) hwloc_bitmap_or(taken.get(), taken.get(), node->cpuset);
  }
  return owned;
}

std::vector<Cpus> allowed_cores(hwloc_topology_t tree, const Cpus& cpus) {
  std::vector<Cpus> cores;
  std::map<Object, std::size_t> place_of_core;
  for (const int cpu : cpus) {
    if (hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(tree), static_cast<unsigned>(cpu)) == 0)
      continue;
    Object thread = hwloc_get_pu_obj_by_os_index(tree, static_cast<unsigned>(cpu));
    Object core = thread != nullptr ? hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_CORE, thread) : nullptr;
    const std::size_t place =
        core != nullptr ? place_of_core.try_emplace(core, cores.size()).first->second : cores.size();
    if (place == cores.size()) cores.emplace_back();
    cores[place].push_back(cpu);
  }
  return cores;
}

int package_of(hwloc_topology_t tree, Object node) {
  Object package = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_PACKAGE, node);
  return package != nullptr ? static_cast<int>(package->logical_index) : 0;
}

// By the firmware's latencies where there are any, then by package and by number.
std::vector<int> neighbours_of(hwloc_topology_t tree, Object node, std::vector<Object> nodes) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  hwloc_distances_get_by_type(tree, HWLOC_OBJ_NUMANODE, &count, &matrix, HWLOC_DISTANCES_KIND_MEANS_LATENCY,
                              0);
  const auto distance = [&](Object other) {
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (matrix != nullptr) hwloc_distances_obj_pair_values(matrix, node, other, &there, &back);
    return std::tuple{there, package_of(tree, node) != package_of(tree, other),
                      std::abs(id_of(node) - id_of(other)), id_of(other)};
  };
  std::erase(nodes, node);
  std::sort(nodes.begin(), nodes.end(),
            [&](Object left, Object right) { return distance(left) < distance(right); });
  if (matrix != nullptr) hwloc_distances_release(tree, matrix);
  std::vector<int> ids;
  std::transform(nodes.begin(), nodes.end(), std::back_inserter(ids), id_of);
  return ids;
}

// Grace shows each GPU's memory as a node without CPUs, with seven empty ones for its MIG slices. hwloc marks
// it only from release 2.10, and only where it can read the driver's files. The empty nodes may hang
// elsewhere in the tree.
bool is_gpu_memory(Object node, const std::vector<Object>& nodes, const std::map<int, Cpus>& owned) {
  constexpr int placeholders_of_a_gpu = 7;
  const std::string_view subtype = node->subtype != nullptr ? node->subtype : "";
  if (subtype == "GPUMemory") return true;
  if (!owned.at(id_of(node)).empty() || subtype.starts_with("CXL") || subtype == "NVM") return false;
  const auto is_placeholder = [&](Object other) {
    return owned.at(id_of(other)).empty() && other->attr->numanode.local_memory == 0;
  };
  const auto is_its_placeholder = [&](Object other) {
    return other->parent == node->parent && is_placeholder(other);
  };
  return std::ranges::count_if(nodes, is_placeholder) >= placeholders_of_a_gpu ||
         (subtype.empty() && std::ranges::any_of(nodes, is_its_placeholder));
}

// Linux gives no name for an Arm CPU, only the numbers of its maker and its core.
std::string cpu_model_of(Object package) {
  std::string model = info_of(package, "CPUModel");
  const std::string part = info_of(package, "CPUPart");
  if (!model.empty() || part.empty()) return model;
  const std::string maker = info_of(package, "CPUImplementer");
  return maker == "0x41" && part == "0xd4f" ? "Arm Neoverse V2"
                                            : fmt::format("Arm CPU {} of maker {}", part, maker);
}

std::string address_of(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
}

// Nothing where the firmware attaches the device to the whole of a machine with several nodes.
std::optional<int> numa_of(hwloc_topology_t tree, Object device, const std::map<int, Cpus>& owned) {
  Object ancestor = hwloc_get_non_io_ancestor_obj(tree, device);
  std::vector<int> near = to_numbers(ancestor->nodeset);
  if (near.size() > 1)
    std::erase_if(near, [&](int id) { return !owned.contains(id) || owned.at(id).empty(); });
  if (near.empty() || !owned.contains(near.front()) || (near.size() > 1 && ancestor->parent == nullptr))
    return std::nullopt;
  return near.front();
}

PciDevice describe_device(hwloc_topology_t tree, Object device, const std::map<int, Cpus>& owned) {
  PciDevice described{.pci = address_of(device->attr->pcidev),
                      .model = info_of(device, "PCIDevice"),
                      .numa = numa_of(tree, device, owned),
                      .link_gb_per_s = device->attr->pcidev.linkspeed};
  if (described.model.empty()) {
    described.model =
        fmt::format("{:04x}:{:04x}", device->attr->pcidev.vendor_id, device->attr->pcidev.device_id);
  }
  for (Object above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
    if (above->attr->bridge.upstream_type != HWLOC_OBJ_BRIDGE_PCI) break;
    described.bridges.insert(described.bridges.begin(), address_of(above->attr->bridge.upstream.pci));
  }
  return described;
}

Nic describe_nic(PciDevice described, Object device) {
  Nic nic{std::move(described)};
  for (Object child = device->io_first_child; child != nullptr && !nic.rdma; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE || child->name == nullptr) continue;
    // A multi-plane ConnectX-8 has a second RDMA device, which carries only the subnet manager's packets.
    if (std::string_view{child->name}.starts_with("smi")) continue;
    nic.rdma = child->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if (nic.rdma || nic.device.empty()) nic.device = child->name;
  }
  return nic;
}

}  // namespace

bool is_nvidia_gpu(unsigned vendor, unsigned pci_class) {
  return vendor == 0x10de && (pci_class == 0x0300 || pci_class == 0x0302);
}

bool is_nic(unsigned pci_class) { return pci_class >> 8U == 0x02 || pci_class == 0x0c06; }

Host describe(hwloc_topology_t tree) {
  Host host;
  const std::vector<Object> nodes = objects_of(tree, HWLOC_OBJ_NUMANODE);
  const std::map<int, Cpus> owned = own_cpus(nodes);
  // Some exports leave out every size; that does not make the machine memoryless.
  const bool sizes_known = hwloc_get_root_obj(tree)->total_memory > 0;
  for (Object node : nodes) {
    const Bytes memory = node->attr->numanode.local_memory;
    const bool allowed = hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(tree), node->os_index) != 0;
    host.numa_nodes.push_back(
        {.id = id_of(node),
         .cores = allowed_cores(tree, owned.at(id_of(node))),
         .memory = memory,
         .holds_host_memory = allowed && (!sizes_known || (memory > 0 && !is_gpu_memory(node, nodes, owned))),
         .neighbours = neighbours_of(tree, node, nodes),
         .package = package_of(tree, node)});
  }
  std::sort(host.numa_nodes.begin(), host.numa_nodes.end(),
            [](const NumaNode& left, const NumaNode& right) { return left.id < right.id; });

  for (Object device : objects_of(tree, HWLOC_OBJ_PCI_DEVICE)) {
    const auto& pci = device->attr->pcidev;
    if (is_nvidia_gpu(pci.vendor_id, pci.class_id))
      host.unseen_gpus.push_back({describe_device(tree, device, owned)});
    if (is_nic(pci.class_id)) host.nics.push_back(describe_nic(describe_device(tree, device, owned), device));
  }
  const std::vector<Object> packages = objects_of(tree, HWLOC_OBJ_PACKAGE);
  if (!packages.empty()) host.cpu_model = cpu_model_of(packages.front());
  host.name = info_of(hwloc_get_root_obj(tree), "HostName");
  return host;
}

}  // namespace shakedown::topology
