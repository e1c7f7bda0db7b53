#include "judge/platforms.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/cases.hpp"
#include "judge/inspection.hpp"
#include "judge/order_names.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

// The ones that state their NICs come first, since they are special cases of the others.
std::vector<Expectations> read_platforms() {
  std::vector<Expectations> platforms;
  for (const auto& [name, text] : platform_files())
    platforms.push_back(parse_expectations(read_expectations(text, name), name));
  std::ranges::stable_partition(platforms,
                                [](const Expectations& one) { return one.nics_per_host.has_value(); });
  return platforms;
}

// By what it is built with, so that a GPU that CUDA cannot see, or one dead NIC, makes no difference.
bool looks_like(const Host& host, const Expectations& platform) {
  const auto gpus = static_cast<int>(host.gpus.size() + host.unseen_gpus.size());
  std::size_t nics_per_gpu = 0;
  for (const Gpu& gpu : host.gpus) nics_per_gpu = std::max(nics_per_gpu, gpu.all_nics().size());
  const int nics = static_cast<int>(nics_per_gpu) * gpus;
  return is_ordered_model(platform.gpu_model, gpu_model_of(host)) &&
         platform.gpus_per_host.value_or(gpus) == gpus && platform.nics_per_host.value_or(nics) == nics &&
         (!platform.nvlinks || std::ranges::any_of(host.gpus, is_socketed));
}

}  // namespace

const std::map<std::string, std::string>& platform_files() {
  static const std::map<std::string, std::string> files{
#include "platforms.inc"
  };
  return files;
}

std::string platform_like(const Inventory& inventory) {
  static const std::vector<Expectations> platforms = read_platforms();
  Majority<std::string> names;
  for (const Host& host : inventory.hosts) {
    if (host.gpus.empty()) continue;
    const auto platform =
        std::ranges::find_if(platforms, [&](const Expectations& one) { return looks_like(host, one); });
    names.add(platform != platforms.end() ? platform->name : "");
  }
  return names.is_clear() ? names.winner().value_or("") : "";
}

void list_unused_platform(const Evidence& evidence, std::vector<NotChecked>& not_checked) {
  if (!evidence.run.info.expectations.empty()) return;
  const std::string name = platform_like(evidence.run.inventory);
  if (name.empty()) return;
  not_checked.push_back(
      {fmt::format("the floors and parts of {}", name),
       fmt::format("this hardware looks like {0}, but no order was given; add --expect {0}", name)});
}

}  // namespace shakedown::judge
