#include "topology/discover.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/platform.hpp"
#include "core/serialize.hpp"
#include "core/text.hpp"
#include "topology/describe.hpp"
#include "topology/link_state.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

constexpr Bytes largest_topology_file = 64 * MiB;
constexpr std::size_t short_address = std::string_view{"0000:00:00.0"}.size();

template <typename Device>
void number_in_pci_order(std::vector<Device>& devices) {
  std::sort(devices.begin(), devices.end(),
            [](const Device& left, const Device& right) { return pci_before(left.pci, right.pci); });
  for (std::size_t index = 0; index < devices.size(); ++index) devices[index].index = static_cast<int>(index);
}

long read_number(const fs::path& path, long fallback) {
  const auto text = platform::read_system_file(path);
  return text ? std::strtol(text->c_str(), nullptr, 0) : fallback;
}

// Most builds of hwloc drop devices whose PCI domain needs more than 16 bits.
void add_devices_of_wide_domains(Host& host) {
  for (const fs::path& folder : platform::list_system_folder("/sys/bus/pci/devices")) {
    const auto address = normal_pci_address(folder.filename().string());
    if (!address || address->size() == short_address) continue;
    PciDevice device{.pci = *address};
    const auto numa = static_cast<int>(read_number(folder / "numa_node", -1));
    if (host.find_numa(numa) != nullptr) device.numa = numa;
    const auto is_new = [&](const auto& known) {
      return std::none_of(known.begin(), known.end(),
                          [&](const PciDevice& other) { return other.pci == device.pci; });
    };
    const auto pci_class = static_cast<unsigned>(read_number(folder / "class", 0) >> 8);
    const auto vendor = static_cast<unsigned>(read_number(folder / "vendor", 0));
    if (is_nvidia_gpu(vendor, pci_class) && is_new(host.unseen_gpus)) host.unseen_gpus.push_back({device});
    if (is_nic(pci_class) && is_new(host.nics)) host.nics.push_back({device});
  }
}

// The driver has the GPU, but a container or a device cgroup keeps this job from its device file.
bool is_withheld(const std::string& pci) {
  const auto event = platform::read_system_file(fs::path{"/sys/bus/pci/devices"} / pci / "uevent");
  if (event && event->find("DRIVER=vfio") != std::string::npos) return true;
  const auto information =
      platform::read_system_file(fs::path{"/proc/driver/nvidia/gpus"} / pci / "information");
  // NVIDIA's container runtime lists only the container's own GPUs in that folder.
  if (!information) return event && event->find("DRIVER=nvidia") != std::string::npos;
  constexpr std::string_view label = "Device Minor:";
  const auto at = information->find(label);
  if (at == std::string::npos) return false;
  const long minor = std::strtol(information->c_str() + at + label.size(), nullptr, 10);
  // access() applies the cgroup's rules without opening the GPU, which could hang.
  return access(fmt::format("/dev/nvidia{}", minor).c_str(), R_OK | W_OK) != 0;
}

// Slurm sets the variable even for a whole node. A GPU that it lists and CUDA lacks is broken, not hidden.
bool mask_leaves_some_out(std::size_t gpus_on_bus) {
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  if (mask == nullptr) return false;
  const auto entries = split(mask, ',');
  const auto end = std::find_if(entries.begin(), entries.end(), [](std::string_view entry) {
    return entry.empty() || entry.starts_with('-');
  });
  return static_cast<std::size_t>(end - entries.begin()) < gpus_on_bus;
}

// Renames each wide PCI domain to a free 16-bit one, and returns the way back.
std::map<std::string, std::string> narrow_wide_domains(std::string& xml) {
  std::map<std::string, std::string> wide_by_alias;
  std::map<std::string, std::string> alias_by_wide;
  unsigned next_alias = 0xffff;
  for (const std::string_view key : {"pci_busid=\"", "bridge_pci=\""}) {
    for (auto at = xml.find(key); at != std::string::npos; at = xml.find(key, at)) {
      at += key.size();
      const std::string domain = xml.substr(at, xml.find_first_not_of("0123456789abcdefABCDEF", at) - at);
      if (domain.size() <= 4 || domain.size() > 8 || std::stoul(domain, nullptr, 16) <= 0xffff) continue;
      std::string& alias = alias_by_wide[domain];
      while (alias.empty() && next_alias > 0xf000) {
        const std::string candidate = fmt::format("{:04x}", next_alias--);
        if (xml.find('"' + candidate + ':') == std::string::npos) alias = candidate;
      }
      wide_by_alias[alias] = fmt::format("{:x}", std::stoul(domain, nullptr, 16));
      xml.replace(at, domain.size(), alias);
    }
  }
  return wide_by_alias;
}

// hwloc's built-in XML parser, unlike libxml2, stops at a comment.
void remove_comments(std::string& xml) {
  for (auto start = xml.find("<!--"); start != std::string::npos; start = xml.find("<!--", start)) {
    const auto end = xml.find("-->", start);
    if (end == std::string::npos) return;
    xml.erase(start, xml.find_first_not_of(" \r\n", end + 3) - start);
  }
}

UsageError refusal(const fs::path& path, const std::string& xml) {
  const std::string name = printable(path.string());
  if (xml.find("<topology version=\"3") != std::string::npos) {
    return {name + " is in hwloc's XML version 3, which this hwloc cannot read",
            "export it with `lstopo --export-xml-flags v2 FILE.xml`"};
  }
  if (xml.find("<topology") != std::string::npos && xml.find("type=\"PU\"") == std::string::npos) {
    return {name + " has no PU objects, so its CPUs are unknown",
            "export the whole machine with `lstopo FILE.xml`"};
  }
  return {name + " is not a topology that hwloc can read", "export one with `lstopo FILE.xml`"};
}

}  // namespace

Host discover_this_host() {
  Host host = describe(load_this_machine_with_devices().get());
  add_devices_of_wide_domains(host);
  number_in_pci_order(host.unseen_gpus);
  number_in_pci_order(host.nics);
  for (Nic& nic : host.nics) {
    const NicState state = read_nic_state(nic);
    nic.active = state.port_state == "ACTIVE";
    nic.facts = encode(state);
  }
  const bool masked = mask_leaves_some_out(host.unseen_gpus.size());
  for (UnseenGpu& gpu : host.unseen_gpus) gpu.withheld = masked || is_withheld(gpu.pci);
  if (const auto kernel = platform::read_system_file("/proc/sys/kernel/osrelease"))
    host.versions["kernel"] = *kernel;
  if (const auto bios = platform::read_system_file("/sys/class/dmi/id/bios_version"))
    host.versions["bios"] = *bios;
  return host;
}

Host read_topology_file(const fs::path& path) {
  std::string xml = read_file(path, largest_topology_file);
  remove_comments(xml);
  const auto wide_by_alias = narrow_wide_domains(xml);
  const Tree tree = load_xml(xml);
  if (!tree) throw refusal(path, xml);
  Host host = describe(tree.get());
  if (std::all_of(host.numa_nodes.begin(), host.numa_nodes.end(),
                  [](const NumaNode& node) { return node.cores.empty(); })) {
    throw refusal(path, xml);
  }

  const auto widen = [&](std::string& address) {
    const auto wide = wide_by_alias.find(address.substr(0, 4));
    if (wide != wide_by_alias.end()) address.replace(0, 4, wide->second);
  };
  const auto restore = [&](auto& devices) {
    for (PciDevice& device : devices) {
      widen(device.pci);
      std::for_each(device.bridges.begin(), device.bridges.end(), widen);
    }
    number_in_pci_order(devices);
  };
  restore(host.unseen_gpus);
  restore(host.nics);
  return host;
}

}  // namespace shakedown::topology
