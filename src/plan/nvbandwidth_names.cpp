#include "plan/nvbandwidth_names.hpp"

#include <algorithm>
#include <iterator>

namespace shakedown::plan {
namespace {

// What follows the path in our name.
enum class Ending { none, engine, access_and_engine };

struct Path {
  std::string_view theirs;
  std::string_view ours;
  Ending ending = Ending::engine;
};

// The first that a name starts with counts.
constexpr Path paths[] = {
    {"host_to_device_bidirectional", "cpu_and_gpu[0-9]+"},
    {"device_to_host_bidirectional", "cpu_and_gpu[0-9]+"},
    {"host_to_device", "cpu_to_gpu[0-9]+"},
    {"device_to_host", "gpu[0-9]+_to_cpu"},
    {"host_device_latency", "gpu[0-9]+_to_cpu_latency", Ending::none},
    {"device_to_device_latency", "gpu[0-9]+_to_gpu[0-9]+_latency", Ending::none},
    {"device_to_device_bidirectional", "gpu[0-9]+_and_gpu[0-9]+", Ending::access_and_engine},
    {"device_to_device", "gpu[0-9]+_to_gpu[0-9]+", Ending::access_and_engine},
    {"device_local_copy", "gpu[0-9]+_to_gpu[0-9]+_by_dma", Ending::none},
    {"host_to_all", "cpu_to_gpu_all"},
    {"all_to_host", "gpu_all_to_cpu"},
    {"one_to_all", "gpu[0-9]+_to_gpu_all_write"},
    {"all_to_one", "gpu_all_to_gpu[0-9]+_write"},
    {"multinode", "with_remote_gpu[0-9]+", Ending::access_and_engine},
};

}  // namespace

std::optional<std::string> filter_for_nvbandwidth_name(std::string_view name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string_view::npos) return std::nullopt;
  const Path* path =
      std::ranges::find_if(paths, [&](const Path& one) { return name.starts_with(one.theirs); });
  if (path == std::end(paths)) return std::nullopt;
  std::string filter{path->ours};
  if (path->ending == Ending::none) return filter;
  if (path->ending == Ending::access_and_engine) {
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    filter += has("_read") ? "_read" : has("_write") ? "_write" : "_(read|write)";
  }
  return filter + (name.ends_with("_ce") ? "_by_dma" : name.ends_with("_sm") ? "_by_sm" : "_by");
}

}  // namespace shakedown::plan
