#include "tests/sim/driver_state.hpp"

#include "tests/sim/machine.hpp"
#include "tests/sim/rack.hpp"

namespace shakedown::sim {
namespace {

constexpr int fabric_completed = 3;
// Four conditions that are false, and a configuration that is right.
constexpr unsigned healthy_mask = 0x1aa;

}  // namespace

DriverState driver_state_of(int gpu) {
  const Part part = gpu_at(gpu);
  const Platform& platform = scenario().platform;
  const int generation = platform.compute_capability / 10;
  DriverState state{.recovery_action = static_cast<int>(part.value("recovery_action", 0)),
                    .sram_threshold_exceeded = part.has("sram_threshold"),
                    .nvlink_gb_per_s = generation >= 10  ? 53.125
                                       : generation == 9 ? 26.562
                                                         : 25};
  state.nvlink_gb_per_s *= part.value("nvlink_rate", 1);
  if (platform.c2c_links > 0) state.c2c = C2cLinks{platform.c2c_links, part.c2c_links_up(), 44.712};
  if (is_loaded() && part.has("c2c_errors")) state.c2c_errors = {5000, 5000, 0};
  if (generation >= 9) state.repair_pending = part.has("repair_pending");
  if (generation >= 10) state.nvlink_bit_error_rate = part.value("nvlink_bit_errors", 0);
  if (generation >= 9 && platform.has_nvswitch) {
    const auto mask = static_cast<unsigned>(part.value("fabric_health_mask", healthy_mask));
    state.fabric = NvlinkFabric{
        .state = fabric_completed, .health_mask = mask, .health_summary = mask == healthy_mask ? 1 : 2};
    if (const auto in_rack = fabric_in_rack(part, *state.fabric)) state.fabric = in_rack;
    state.place = place_in_rack(part);
  }
  return state;
}

}  // namespace shakedown::sim
