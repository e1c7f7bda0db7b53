#include "plan/chosen_gpus.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "model/no_chosen_gpu.hpp"

namespace shakedown::plan {

void keep_chosen_gpus(Host& host, const std::vector<int>& chosen) {
  if (chosen.empty()) return;
  const auto is_left_out = [&](int index) { return std::ranges::count(chosen, index) == 0; };
  for (Gpu& gpu : host.gpus) {
    if (is_left_out(gpu.index)) host.unseen_gpus.push_back({static_cast<const PciDevice&>(gpu)});
    std::erase_if(gpu.peers, [&](const PeerLink& link) { return is_left_out(link.gpu); });
  }
  for (UnseenGpu& gpu : host.unseen_gpus) gpu.withheld |= is_left_out(gpu.index);
  std::ranges::sort(host.unseen_gpus, {}, &UnseenGpu::index);
  if (std::erase_if(host.gpus, [&](const Gpu& gpu) { return is_left_out(gpu.index); }) > 0 &&
      host.gpus.empty())
    host.no_gpu_reason = no_chosen_gpu;
}

void require_chosen_gpus(const Inventory& inventory, const std::vector<int>& chosen) {
  int most = 0;
  for (const Host& host : inventory.hosts)
    most = std::max(most, static_cast<int>(host.gpus.size() + host.unseen_gpus.size()));
  // With no GPU anywhere the machine is at fault, and the run says so.
  if (chosen.empty() || most == 0 || chosen.back() < most) return;
  throw UsageError{fmt::format("--gpus names {}, but the last GPU here is {}", gpu_part(chosen.back()),
                               gpu_part(most - 1)),
                   "list the GPUs by number and not by count, as in 0,2 or 0-3; leave --gpus out for all"};
}

}  // namespace shakedown::plan
