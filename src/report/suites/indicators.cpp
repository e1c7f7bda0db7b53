#include <map>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "model/names.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {
namespace {

// Readers of this layout look for its name.
constexpr const char* artifact = "GPU_BATCH01_PERFORMANCE_METRICS_V1_1";
constexpr const char* method =
    "CUDA events around each interval, or the host's clock on a CPU; cold is first family invocation, warm "
    "is the median of later ones";

constexpr int cpu = -1;
using Place = std::pair<std::size_t, int>;  // A host, and a GPU or the CPU.

Json empty_device(const Host& host, int gpu_index) {
  const Gpu* gpu = host.find_gpu(gpu_index);
  return {{"host", host.name},
          {"device", gpu_index == cpu ? "cpu" : gpu_part(gpu_index)},
          {"model", gpu != nullptr ? gpu->model : host.cpu_model},
          {"families", Json::array()},
          {"not_measured", Json::array()}};
}

std::map<Place, Json> devices_of(const Run& run) {
  std::map<Place, Json> devices;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    // A retest finds the kernels loaded, so it has no cold call.
    if (task.test->suite != "indicators" || task.retest_of || task.hosts.empty()) continue;
    const Place place{task.hosts.front(), task.test->gpus.empty() ? cpu : task.test->gpus.front()};
    Json& device = devices[place];
    if (device.is_null()) device = empty_device(run.inventory.hosts.at(place.first), place.second);
    const Result& result = run.results.at(index);
    if (result.status == Status::measured) {
      device["families"].push_back(result.details.parse());
    } else {
      device["not_measured"].push_back(
          {{"name", task.test->name}, {"status", name_of(result.status)}, {"reason", result.reason}});
    }
  }
  return devices;
}

}  // namespace

void write_indicators_json(std::ostream& out, const Run& run, const Judgement& judgement) {
  std::map<Place, Json> devices = devices_of(run);
  if (devices.empty()) throw UsageError{"this run has no indicators results", "run with --suite indicators"};

  // The layout describes one device. The first stands at the top, and the others follow in the same form.
  Json document = std::move(devices.extract(devices.begin()).mapped());
  document["artifact"] = artifact;
  document["measurement"] = method;
  document["source"] = name_of(run.info.source);
  document["verdict"] = name_of(judgement.verdict);
  Json& others = document["other_devices"] = Json::array();
  for (auto& [place, device] : devices) others.push_back(std::move(device));
  out << dump(document) << '\n';
}

}  // namespace shakedown::report
