#include "tests/sim/topology_xml.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

constexpr int cores_per_node = 8;

std::string sets(unsigned cpus, unsigned nodes) {
  return fmt::format(
      R"(cpuset="{0:#010x}" complete_cpuset="{0:#010x}" nodeset="{1:#010x}" complete_nodeset="{1:#010x}")",
      cpus, nodes);
}

std::string bridge(int bus, int slot, int first_below, int last_below) {
  return fmt::format(
      R"(<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[{:02x}-{:02x}]" pci_busid="0000:{:02x}:{:02x}.0" )"
      R"(pci_type="0604 [1000:c030] [0000:0000] b0" pci_link_speed="0">)",
      first_below, last_below, bus, slot);
}

std::string device(int bus, const char* type, const std::string& inside = "") {
  return fmt::format(
      R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="{} [0000:0000] a1" pci_link_speed="{}">{}</object>)",
      bus, type, PcieLink{scenario().platform.pcie_generation, 16}.gb_per_s(), inside);
}

std::string nic_xml(int index, int bus, std::optional<int> faults_of) {
  const auto has = [&](const char* fault) {
    return faults_of && Part{*faults_of, nic_part(index)}.has(fault);
  };
  if (has("off_the_bus")) return "";
  return device(
      bus, "0207 [15b3:1021]",
      has("missing") ? "" : fmt::format(R"(<object type="OSDev" name="mlx5_{}" osdev_type="3"/>)", index));
}

// A root port, a switch, and under it some GPUs and their NIC.
std::string switch_xml(int first_gpu, std::optional<int> faults_of) {
  const int gpus = std::min(scenario().gpus_per_switch, scenario().gpus - first_gpu);
  const int bus = 0x10 + 8 * first_gpu;
  const int last = bus + 3 + gpus;
  std::string xml =
      fmt::format(R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{:02x}-{:02x}]">)",
                  bus, last) +
      bridge(bus, 1, bus + 1, last) + bridge(bus + 1, 0, bus + 2, last);
  for (int slot = 0; slot <= gpus; ++slot) {
    const int below = bus + 3 + slot;
    xml += bridge(bus + 2, slot, below, below);
    xml += slot < gpus ? device(below, "0302 [10de:2330]")
                       : nic_xml(first_gpu / scenario().gpus_per_switch, below, faults_of);
    xml += "</object>";
  }
  return xml + "</object></object></object>\n";
}

std::string hgx_xml(std::optional<int> faults_of) {
  constexpr unsigned node_cpus = (1U << cores_per_node) - 1;
  constexpr unsigned all_cpus = node_cpus << cores_per_node | node_cpus;
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology "
      "version=\"2.0\">\n"
      R"(<object type="Machine" os_index="0" {} allowed_cpuset="{:#010x}" allowed_nodeset="0x00000003">)",
      sets(all_cpus, 3), all_cpus);
  for (int node = 0; node < 2; ++node) {
    const std::string own = sets(node_cpus << (node * cores_per_node), 1U << node);
    xml += fmt::format(
        R"(<object type="Package" os_index="{0}" {1}><info name="CPUModel" value="Simulated CPU"/>)"
        R"(<object type="NUMANode" os_index="{0}" {1} local_memory="{2}"/>)",
        node, own, 1024 * GiB);
    for (int cpu = node * cores_per_node; cpu < (node + 1) * cores_per_node; ++cpu) {
      xml += fmt::format(
          R"(<object type="Core" os_index="{0}" {1}><object type="PU" os_index="{0}" {1}/></object>)", cpu,
          sets(1U << cpu, 1U << node));
    }
    for (int gpu = 0; gpu < scenario().gpus; gpu += scenario().gpus_per_switch) {
      if (gpu * 2 / scenario().gpus == node) xml += switch_xml(gpu, faults_of);
    }
    xml += "</object>\n";
  }
  return xml + "</object>\n</topology>\n";
}

std::string topology_of(int host, std::optional<int> faults_of) {
  const auto& given = scenario().topologies;
  for (const std::string& key : {scenario().name_of(host), std::string{"*"}}) {
    if (given.contains(key)) return given.at(key);
  }
  return hgx_xml(faults_of);
}

}  // namespace

std::string built_topology(int host) { return topology_of(host, std::nullopt); }
std::string seen_topology(int host) { return topology_of(host, host); }

}  // namespace shakedown::sim
