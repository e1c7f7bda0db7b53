#include "report/parts.hpp"

#include <algorithm>
#include <vector>

#include "core/text.hpp"
#include "report/exports_common.hpp"
#include "report/text.hpp"

namespace shakedown::report {
namespace {

template <typename Device>
const Device* find_part(const std::vector<Device>& devices, const std::string& part, const char* kind) {
  const std::optional<int> index = part_number(part, kind);
  if (!index) return nullptr;
  const auto found = std::ranges::find(devices, *index, &Device::index);
  return found == devices.end() ? nullptr : &*found;
}

}  // namespace

std::string named_place_of(const Finding& finding, const Inventory& inventory) {
  std::string place = place_of(finding, inventory);
  if (!finding.host || finding.peer) return place;
  const Nic* nic = find_part(inventory.hosts[*finding.host].nics, finding.part, "nic");
  return nic == nullptr || nic->device.empty() ? place : place + " (" + printable(nic->device) + ")";
}

std::string describe_part(const Finding& finding, const Inventory& inventory) {
  if (!finding.host) return "";
  const Host& host = inventory.hosts[*finding.host];
  std::vector<std::string> facts;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) facts.push_back(label + value);
  };
  if (const Gpu* gpu = find_part(host.gpus, finding.part, "gpu")) {
    const std::string serial = serial_of(*gpu);
    add("", gpu->model);
    add(serial.empty() ? "UUID " : "serial ", serial.empty() ? gpu->uuid : serial);
    add("PCI ", gpu->pci);
  } else if (const UnseenGpu* unseen = find_part(host.unseen_gpus, finding.part, "gpu")) {
    add("", unseen->model);
    add("PCI ", unseen->pci);
  } else if (const Nic* nic = find_part(host.nics, finding.part, "nic")) {
    add("", nic->model);
    add("GUID ", text_in(nic->facts, "guid"));
    add("PCI ", nic->pci);
  }
  return printable(join(facts));
}

}  // namespace shakedown::report
