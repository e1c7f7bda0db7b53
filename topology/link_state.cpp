#include "topology/link_state.hpp"

#include <algorithm>
#include <array>

#include "core/platform.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

// `which` is "current" or "max".
std::optional<PcieLink> read_link(const std::string& pci, const std::string& which) {
  constexpr std::array transfers_per_ns{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const fs::path folder = pci_folder(pci);
  const auto speed = read_leading_number(folder / (which + "_link_speed"));
  const auto width = read_leading_number(folder / (which + "_link_width"));
  const auto* const generation =
      std::find(transfers_per_ns.begin(), transfers_per_ns.end(), speed.value_or(0));
  // A device that has fallen off the bus reads as all ones.
  if (generation == transfers_per_ns.end() || !width || *width < 1 || *width > 32) return std::nullopt;
  return PcieLink{static_cast<int>(generation - transfers_per_ns.begin()) + 1, static_cast<int>(*width)};
}

}  // namespace

std::optional<double> read_leading_number(const fs::path& path) {
  const std::string text = platform::read_system_file(path).value_or("");
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end != text.c_str() ? std::optional{number} : std::nullopt;
}

std::vector<PcieHop> read_pcie_hops(const PciDevice& device) {
  std::vector<std::string> chain = device.bridges;
  chain.push_back(device.pci);
  // A link joins a root or downstream port to what is below it, so links pair the chain up from the device.
  std::vector<PcieHop> hops;
  for (auto lower = static_cast<std::ptrdiff_t>(chain.size()) - 1; lower >= 0; lower -= 2) {
    const std::string& pci = chain[static_cast<std::size_t>(lower)];
    const auto now = read_link(pci, "current");
    const auto own = read_link(pci, "max");
    if (!now || !own) continue;
    const PcieLink port =
        (lower > 0 ? read_link(chain[static_cast<std::size_t>(lower - 1)], "max") : own).value_or(*own);
    hops.insert(hops.begin(),
                {pci, *now, {std::min(own->generation, port.generation), std::min(own->width, port.width)}});
  }
  return hops;
}

}  // namespace shakedown::topology
