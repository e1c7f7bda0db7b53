#include "judge/floors.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "core/text.hpp"
#include "judge/order_names.hpp"

namespace shakedown::judge {
namespace {

bool keeps_nccl_from_nvls(const std::map<std::string, std::string>& settings) {
  const auto enabled = settings.find("NCCL_NVLS_ENABLE");
  if (enabled != settings.end() && enabled->second == "0") return true;
  const auto algorithms = settings.find("NCCL_ALGO");
  if (algorithms == settings.end() || algorithms->second.empty()) return false;
  // It lists the algorithms that NCCL may use, or after a caret those that it may not.
  const std::string list = lower_case(algorithms->second);
  return (list.find("nvls") != std::string::npos) == (list.find('^') != std::string::npos);
}

// On some ranks only, that is a mistake, and no reason to expect less.
bool has_nvls_turned_off(const Inventory& inventory) {
  return !inventory.ranks.empty() &&
         std::ranges::all_of(inventory.ranks, keeps_nccl_from_nvls, &Rank::settings);
}

}  // namespace

bool is_meant_for(const Floor& floor, const Inventory& inventory, const Task& task,
                  const std::optional<Capacity>& capacity) {
  if (floor.min_rated > 0 && !(capacity && capacity->is_certain && capacity->speed >= floor.min_rated))
    return false;
  if (floor.needs_nvls && has_nvls_turned_off(inventory)) return false;
  const auto has_the_model = [&](std::size_t host) {
    const std::vector<Gpu>& gpus = inventory.hosts[host].gpus;
    return !gpus.empty() && is_ordered_model(floor.gpu_model, gpus.front().model);
  };
  return floor.gpu_model.empty() || std::ranges::all_of(task.hosts, has_the_model);
}

}  // namespace shakedown::judge
