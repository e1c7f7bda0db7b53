#include "run/busy_gpus.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "model/readings.hpp"
#include "model/serialize.hpp"

namespace shakedown::run {

void leave_busy_gpus_alone(const Inventory& inventory, Quarantine& quarantine) {
  for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
    const std::vector<Gpu>& gpus = inventory.hosts[host].gpus;
    std::vector<const Gpu*> busy;
    for (const Gpu& gpu : gpus) {
      if (gpu.facts.empty() || decode<GpuState>(gpu.facts.parse()).other_processes.value_or(0) == 0) continue;
      busy.push_back(&gpu);
      quarantine.ban({host, gpu_part(gpu.index)}, "is in use by another process");
    }
    for (const Gpu* in_use : busy) {
      for (const Gpu& gpu : gpus) {
        if (!gpu.shares_switch_with(*in_use)) continue;
        quarantine.ban({host, gpu_part(gpu.index)},
                       fmt::format("shares a PCIe switch with {}, which is in use", gpu_part(in_use->index)));
      }
    }
  }
}

}  // namespace shakedown::run
