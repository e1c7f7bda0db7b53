#include "tests/sim/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/pattern.hpp"

namespace shakedown::sim {
namespace {

// What a healthy link delivers of its rated speed.
constexpr double pcie_efficiency = 0.878;

// It follows the host's name, so a run on a few of the hosts finds the same parts in them.
std::uint64_t identity_of(const Part& part, int index) {
  const std::string name = scenario().name_of(part.host);
  const std::optional<int> number = part_number(name, "node");
  const auto host = number > 0 ? static_cast<std::uint32_t>(*number - 1)
                               : static_cast<std::uint32_t>(std::hash<std::string>{}(name));
  return static_cast<std::uint64_t>(part.value("identity", 64.0 * host + index));
}

}  // namespace

PcieLink link_state(int host, std::size_t link) {
  const Board::Link& wired = board_of(host).links.at(link);
  PcieLink state = wired.built;
  if (scenario().platform.c2c_links > 0 && wired.device.starts_with("gpu")) return {4, 1};
  if (!wired.device.empty()) {
    const Part part{host, wired.device};
    return {static_cast<int>(part.value("pcie_gen", state.generation)),
            static_cast<int>(part.value("pcie_width", state.width))};
  }
  for (const std::string& gpu : wired.gpus_below)
    state.width = static_cast<int>(Part{host, gpu}.value("bridge_width", state.width));
  return state;
}

double link_gb_per_s(int host, std::size_t link) {
  const Board::Link& wired = board_of(host).links.at(link);
  // What leaves a GPU on Grace takes C2C, and not its PCIe link.
  if (const double c2c = scenario().platform.c2c_gb_per_s; c2c > 0 && wired.device.starts_with("gpu")) {
    const Part gpu{host, wired.device};
    return c2c * gpu.c2c_links_up() / scenario().platform.c2c_links * gpu.value("slow_c2c", 1) *
           gpu.offset("c2c");
  }
  const double rate = link_state(host, link).gb_per_s() * pcie_efficiency;
  if (!wired.device.empty()) {
    const Part part{host, wired.device};
    return rate * part.value("slow_pcie", 1) * part.offset("pcie");
  }
  // A switch takes a GPU's offset, or it would hide every offset above 1.
  return wired.gpus_below.empty() ? rate : rate * Part{host, wired.gpus_below.front()}.offset("pcie");
}

bool Part::suffers(std::string_view fault, std::string_view during) const {
  const Fault* planted = scenario().find(host, name, fault);
  return planted != nullptr && (planted->during.empty() || planted->during == during);
}

const Links& Part::links() const { return board_of(host).links_above.at(name); }
PcieLink Part::built_link() const { return board_of(host).links.at(links().back()).built; }
PcieLink Part::link() const { return link_state(host, links().back()); }

double Part::pcie_gb_per_s() const {
  double slowest = std::numeric_limits<double>::max();
  for (const std::size_t link : links()) slowest = std::min(slowest, link_gb_per_s(host, link));
  return slowest;
}

int Part::c2c_links_up() const {
  return std::max(1, scenario().platform.c2c_links - static_cast<int>(value("c2c_links_down", 0)));
}

int Part::nvlinks_fitted() const {
  return static_cast<int>(value("nvlinks_fitted", scenario().platform.nvlinks));
}

int Part::nvlinks_up() const {
  const double joined = scenario().platform.has_nvswitch ? nvlinks_fitted() : value("nvlink_bridge", 0);
  return std::max(0, static_cast<int>(joined - value("nvlinks_down", 0)));
}

double Part::nvlink_gb_per_s() const {
  const Platform& platform = scenario().platform;
  return nvlinks_up() == 0 ? pcie_gb_per_s()
                           : platform.nvlink_gb_per_s * nvlinks_up() / platform.nvlinks *
                                 value("slow_nvlink", 1) * offset("nvlink");
}

double Part::hbm_gb_per_s() const {
  return scenario().platform.hbm_gb_per_s * value("slow_hbm", 1) * offset("hbm");
}

// The platform's, or the fastest older kind that the NIC's slot can feed.
double Part::port_gb_per_s() const {
  constexpr double edr_gb_per_s = 12.5;
  double rate = scenario().platform.nic_gb_per_s;
  while (rate > edr_gb_per_s && rate > built_link().gb_per_s()) rate /= 2;
  return rate;
}

double Part::nic_gb_per_s() const {
  const double fraction = value("slow_nic", Part{host, "gpu" + name.substr(3)}.value("slow_nic", 1));
  return port_gb_per_s() * fraction * value("slow_cable", 1) * value("slow_pcie", 1) * offset("port");
}

const Host& machine() { return board_of(this_host()).host; }

Part gpu_at(int index) { return {this_host(), gpu_part(index)}; }
Part nic_at(int index) { return {this_host(), nic_part(index)}; }

bool have_nvlink(int from, int to) {
  return (scenario().platform.has_nvswitch || to == bridge_partner(from)) && gpu_at(from).nvlinks_up() > 0 &&
         gpu_at(to).nvlinks_up() > 0;
}

std::string uuid_of(int gpu) {
  const Pattern bits{identity_of(gpu_at(gpu), gpu)};
  const std::string digits = fmt::format("{:016x}{:016x}", bits.word(0), bits.word(1));
  return fmt::format("GPU-{}-{}-{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 4),
                     digits.substr(16, 4), digits.substr(20));
}

std::string serial_of(int gpu) {
  const std::uint64_t identity = identity_of(gpu_at(gpu), gpu);
  return fmt::format("SIM{:04}{:02}", identity / 64 + 1, identity % 64);
}

std::string guid_of(int host, int nic) {
  const std::uint64_t identity = identity_of({host, nic_part(nic)}, nic);
  const std::uint64_t number = identity / 64 + 1;
  return fmt::format("0000:{:04x}:{:04x}:{:04x}", (number >> 16) & 0xffff, number & 0xffff, identity % 64);
}

std::atomic<bool>& is_loaded() {
  static std::atomic<bool> loaded{false};
  return loaded;
}

double& virtual_time() {
  static double seconds = 0;
  return seconds;
}

}  // namespace shakedown::sim
