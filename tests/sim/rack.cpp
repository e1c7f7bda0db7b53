#include "tests/sim/rack.hpp"

#include <fmt/core.h>

namespace shakedown::sim {
namespace {

constexpr int in_progress = 2;
constexpr int completed = 3;
// That of a rack's default partition.
constexpr unsigned usual_clique = 32766;

// It follows the host's name, so a run on a few of the hosts finds them in the same slots.
int number_of(int host) { return part_number(scenario().name_of(host), "node").value_or(host + 1) - 1; }
int rack_of(int host) { return number_of(host) / scenario().hosts_per_rack + 1; }

}  // namespace

std::optional<RackPlace> place_in_rack(const Part& gpu) {
  if (scenario().hosts_per_rack == 0) return std::nullopt;
  // Nine switch trays lie between the eighth compute tray and the ninth.
  const int tray = number_of(gpu.host) % scenario().hosts_per_rack;
  return RackPlace{fmt::format("SIMRACK{:06}", rack_of(gpu.host)), tray < 8 ? tray + 1 : tray + 10, tray,
                   part_number(gpu.name, "gpu").value_or(0) + 1};
}

std::optional<NvlinkFabric> fabric_in_rack(const Part& gpu, NvlinkFabric healthy) {
  if (scenario().hosts_per_rack == 0) return std::nullopt;
  if (gpu.has("fabric_not_ready")) return NvlinkFabric{.state = in_progress};
  healthy.state = completed;
  healthy.cluster = fmt::format("5a1d0c1e-0000-4000-8000-{:012x}", rack_of(gpu.host));
  healthy.clique = static_cast<unsigned>(gpu.value("clique", usual_clique));
  return healthy;
}

bool has_joined_a_domain(const Part& gpu) { return share_a_domain(gpu, gpu); }

bool share_a_domain(const Part& gpu, const Part& other) {
  const std::optional<NvlinkFabric> first = fabric_in_rack(gpu);
  const std::optional<NvlinkFabric> second = fabric_in_rack(other);
  return first && first->state == completed && first->cluster == second->cluster &&
         first->clique == second->clique;
}

}  // namespace shakedown::sim
