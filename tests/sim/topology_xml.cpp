#include "tests/sim/topology_xml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <vector>

#include "tests/sim/machine.hpp"
#include "topology/hwloc_tree.hpp"

namespace shakedown::sim {
namespace {

constexpr int cores_per_node = 8;
constexpr PcieLink link_on_aws{4, 8};

std::vector<int> range(int first, int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::string mask(const std::vector<int>& numbers) {
  std::array<char, 128> text{};
  hwloc_bitmap_snprintf(text.data(), text.size(), topology::to_bitmap(numbers).get());
  return text.data();
}

std::string sets(const std::vector<int>& cpus, const std::vector<int>& nodes) {
  return fmt::format(R"(cpuset="{0}" complete_cpuset="{0}" nodeset="{1}" complete_nodeset="{1}")", mask(cpus),
                     mask(nodes));
}

double full_link() { return PcieLink{scenario().platform.pcie_generation, 16}.gb_per_s(); }

// A bus of a PCI domain.
struct Bus {
  int domain = 0;
  int number = 0;

  Bus operator+(int more) const { return {domain, number + more}; }
};

std::string host_bridge(Bus bus, int last_below) {
  return fmt::format(
      R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="{:04x}:[{:02x}-{:02x}]">)", bus.domain,
      bus.number, last_below);
}

std::string bridge(Bus bus, int slot, int first_below, int last_below, double gb_per_s = 0) {
  return fmt::format(
      R"(<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="{0:04x}:[{1:02x}-{2:02x}]" pci_busid="{0:04x}:{3:02x}:{4:02x}.0" )"
      R"(pci_type="0604 [1000:c030] [0000:0000] b0" pci_link_speed="{5}">)",
      bus.domain, first_below, last_below, bus.number, slot, gb_per_s);
}

std::string device(Bus bus, const char* type, double gb_per_s, const std::string& inside = "") {
  return fmt::format(
      R"(<object type="PCIDev" pci_busid="{:04x}:{:02x}:00.0" pci_type="{} [0000:0000] a1" pci_link_speed="{}">{}</object>)",
      bus.domain, bus.number, type, gb_per_s, inside);
}

std::string gpu_xml(Bus bus) { return device(bus, "0302 [10de:2330]", full_link()); }

std::string nic_xml(int index, Bus bus, std::optional<int> faults_of) {
  const auto has = [&](const char* fault) {
    return faults_of && Part{*faults_of, nic_part(index)}.has(fault);
  };
  if (has("off_the_bus")) return "";
  const bool is_efa = scenario().platform.efas_per_gpu > 0;
  const std::string name = is_efa ? fmt::format("rdmap{}s0", bus.number) : fmt::format("mlx5_{}", index);
  return device(
      bus, is_efa ? "0200 [1d0f:efa1]" : "0207 [15b3:1021]", is_efa ? link_on_aws.gb_per_s() : full_link(),
      has("missing") ? "" : fmt::format(R"(<object type="OSDev" name="{}" osdev_type="3"/>)", name));
}

// A root port, a switch, and under it some GPUs and their NICs.
std::string switch_xml(int first_gpu, std::optional<int> faults_of) {
  const int gpus = std::min(scenario().gpus_per_switch, scenario().gpus - first_gpu);
  const int efas = scenario().platform.efas_per_gpu;
  const int nics = std::max(efas, 1);
  const Bus bus{0, 0x10 + 8 * first_gpu};
  const int last = bus.number + 2 + gpus + nics;
  const double uplink = efas > 0 ? link_on_aws.gb_per_s() : 0;
  std::string xml = host_bridge(bus, last) + bridge(bus, 1, bus.number + 1, last, uplink) +
                    bridge(bus + 1, 0, bus.number + 2, last, uplink);
  for (int slot = 0; slot < gpus + nics; ++slot) {
    const Bus below = bus + (3 + slot);
    const int nic = first_gpu / scenario().gpus_per_switch * nics + slot - gpus;
    xml += bridge(bus + 2, slot, below.number, below.number);
    xml += (slot < gpus ? gpu_xml(below) : nic_xml(nic, below, faults_of)) + "</object>";
  }
  return xml + "</object></object></object>\n";
}

// Grace has a PCI domain for each root port, and a GPU shares none with its NIC.
std::string root_ports_xml(int gpu, int package, int place, std::optional<int> faults_of) {
  const auto port = [](Bus bus, const std::string& device) {
    return host_bridge(bus, 1) + bridge(bus, 0, 1, 1) + device + "</object></object>\n";
  };
  const Bus of_nic{0x10 * package + 2 * place};
  const Bus of_gpu{0x10 * package + 8 + place};
  return port(of_nic, nic_xml(gpu, of_nic + 1, faults_of)) + port(of_gpu, gpu_xml(of_gpu + 1));
}

// A CPU and what hangs on it. Its own NUMA node has its number.
struct Package {
  int number = 0;
  Bytes memory = 0;
  std::map<int, Bytes> cpuless_nodes;
  std::string devices;
};

std::string package_xml(const Package& package) {
  const std::vector<int> cpus = range(package.number * cores_per_node, cores_per_node);
  std::map<int, Bytes> memories = package.cpuless_nodes;
  memories[package.number] = package.memory;
  std::vector<int> nodes;
  std::string inside;
  for (const auto& [node, memory] : memories) {
    nodes.push_back(node);
    inside += fmt::format(R"(<object type="NUMANode" os_index="{}" {} local_memory="{}"/>)", node,
                          sets(cpus, {node}), memory);
  }
  for (const int cpu : cpus) {
    inside += fmt::format(
        R"(<object type="Core" os_index="{0}" {1}><object type="PU" os_index="{0}" {1}/></object>)", cpu,
        sets({cpu}, nodes));
  }
  return fmt::format(
      R"(<object type="Package" os_index="{}" {}><info name="CPUModel" value="Simulated CPU"/>{}{}</object>)",
      package.number, sets(cpus, nodes), inside, package.devices);
}

std::string machine_xml(const std::vector<Package>& packages) {
  int nodes = 0;
  std::string inside;
  for (const Package& package : packages) {
    nodes += 1 + static_cast<int>(package.cpuless_nodes.size());
    inside += package_xml(package) + "\n";
  }
  const std::vector<int> cpus = range(0, static_cast<int>(packages.size()) * cores_per_node);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology "
      "version=\"2.0\">\n"
      R"(<object type="Machine" os_index="0" {} allowed_cpuset="{}" allowed_nodeset="{}">{}</object>)"
      "\n</topology>\n",
      sets(cpus, range(0, nodes)), mask(cpus), mask(range(0, nodes)), inside);
}

std::string hgx_xml(std::optional<int> faults_of) {
  std::vector<Package> packages{{0, 1024 * GiB}, {1, 1024 * GiB}};
  for (int gpu = 0; gpu < scenario().gpus; gpu += scenario().gpus_per_switch)
    packages[gpu * 2 < scenario().gpus ? 0 : 1].devices += switch_xml(gpu, faults_of);
  return machine_xml(packages);
}

// Each GPU's memory is a NUMA node too, and seven empty ones for its MIG slices follow it.
std::string grace_xml(std::optional<int> faults_of) {
  constexpr int nodes_of_a_gpu = 8;
  const int gpus_per_cpu = 10 / scenario().platform.c2c_links;
  const int cpus = std::max(1, (scenario().gpus + gpus_per_cpu - 1) / gpus_per_cpu);
  std::vector<Package> packages;
  for (const int number : range(0, cpus)) packages.push_back({number, 480 * GiB});
  for (int gpu = 0; gpu < scenario().gpus; ++gpu) {
    Package& package = packages[static_cast<std::size_t>(gpu / gpus_per_cpu)];
    const int first_node = cpus + gpu * nodes_of_a_gpu;
    for (const int node : range(first_node, nodes_of_a_gpu))
      package.cpuless_nodes[node] = node == first_node ? scenario().platform.memory_gib * GiB : 0;
    package.devices += root_ports_xml(gpu, package.number, gpu % gpus_per_cpu, faults_of);
  }
  return machine_xml(packages);
}

std::string topology_of(int host, std::optional<int> faults_of) {
  const auto& given = scenario().topologies;
  for (const std::string& key : {scenario().name_of(host), std::string{"*"}}) {
    if (given.contains(key)) return given.at(key);
  }
  return scenario().platform.c2c_links > 0 ? grace_xml(faults_of) : hgx_xml(faults_of);
}

}  // namespace

std::string built_topology(int host) { return topology_of(host, std::nullopt); }
std::string seen_topology(int host) { return topology_of(host, host); }

}  // namespace shakedown::sim
