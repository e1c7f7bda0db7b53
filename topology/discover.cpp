#include "topology/discover.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/platform.hpp"
#include "core/text.hpp"
#include "model/virtual_machine.hpp"
#include "topology/describe.hpp"
#include "topology/link_state.hpp"
#include "topology/nic_state.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t short_address = std::string_view{"0000:00:00.0"}.size();

long read_number(const fs::path& path, long fallback) {
  const auto text = platform::read_system_file(path);
  return text ? std::strtol(text->c_str(), nullptr, 0) : fallback;
}

// Most builds of hwloc drop devices whose PCI domain needs more than 16 bits.
void add_devices_of_wide_domains(Host& host) {
  for (const fs::path& folder : platform::list_system_folder(pci_devices_folder)) {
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

// Soft-RoCE has no PCI parent. Such devices come last, so that the others keep their numbers.
void add_software_adapters(Host& host) {
  for (const fs::path& folder : platform::list_system_folder("/sys/class/infiniband")) {
    if (platform::read_system_file(folder / "device/uevent")) continue;
    host.nics.push_back(
        {{.index = static_cast<int>(host.nics.size()), .model = "software RDMA"}, folder.filename(), true});
  }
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

// An x86 guest has this flag, and a cloud's bare metal has not. Arm has no such flag.
bool runs_under_a_hypervisor() {
  return platform::read_system_file("/proc/cpuinfo").value_or("").find(" hypervisor") != std::string::npos;
}

}  // namespace

Host discover_this_host() {
  Host host = describe(load_this_machine_with_devices().get());
  add_devices_of_wide_domains(host);
  number_in_pci_order(host.unseen_gpus);
  number_in_pci_order(host.nics);
  add_software_adapters(host);
  survey_nics(host.nics);
  const bool masked = mask_leaves_some_out(host.unseen_gpus.size());
  for (UnseenGpu& gpu : host.unseen_gpus) gpu.withheld = masked;
  host.boot_id = platform::read_system_file("/proc/sys/kernel/random/boot_id").value_or("");
  if (const auto kernel = platform::read_system_file("/proc/sys/kernel/osrelease"))
    host.versions["kernel"] = *kernel;
  if (const auto bios = platform::read_system_file("/sys/class/dmi/id/bios_version"))
    host.versions["bios"] = *bios;
  if (runs_under_a_hypervisor())
    host.versions[hypervisor_key] =
        platform::read_system_file("/sys/class/dmi/id/sys_vendor").value_or("unknown");
  return host;
}

bool is_withheld(const std::string& pci) {
  const auto event = platform::read_system_file(pci_folder(pci) / "uevent");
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

}  // namespace shakedown::topology
