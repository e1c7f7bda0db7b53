#include "model/result_readings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/serialize.hpp"

namespace shakedown {
namespace {

// Null if there is no such key.
const Json& at(const Json& object, const char* key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

Seconds seconds_at(const Json& object, const char* key) {
  const Json& value = at(object, key);
  return Seconds{value.is_number() ? value.get<double>() : 0};
}

std::vector<SeriesLine> lines_of(const Json& series) {
  const auto text = [](const Json& value) { return value.is_string() ? value.get<std::string>() : ""; };
  std::vector<SeriesLine> lines;
  for (const Json& stored : at(series, "lines")) {
    SeriesLine line{text(at(stored, "name")), text(at(stored, "unit")), seconds_at(series, "interval_s")};
    for (const Json& value : at(stored, "values")) {
      if (value.is_number()) line.values.push_back(value);
    }
    if (!line.values.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

void add_nic_series(const Json& details, ResultReadings& readings) {
  if (const Json& nic = at(details, "nic"); nic.is_number_integer())
    readings.nic_series[decode<int>(nic)] = lines_of(at(details, "series"));
}

GpuReadings gpu_readings(const Test& test, const Json& details) {
  GpuReadings readings;
  if (!test.gpus.empty()) readings.gpu = test.gpus.front();
  if (const Json& gpu = at(details, "gpu"); !gpu.is_null()) readings.gpu = decode<int>(gpu);
  if (const Json& telemetry = at(details, "telemetry"); telemetry.is_object())
    readings.telemetry = decode<Telemetry>(telemetry);
  if (const Json& state = at(details, "state"); state.is_object()) readings.state = decode<GpuState>(state);
  if (const Json& start = at(details, "start_state"); start.is_object())
    readings.start = decode<GpuState>(start);
  readings.elapsed = seconds_at(details, "elapsed_s");
  readings.series = lines_of(at(details, "series"));
  return readings;
}

std::map<int, NicState> nic_states(const Json& by_part) {
  std::map<int, NicState> states;
  for (const auto& nic : by_part.items()) {
    if (const auto index = part_number(nic.key(), "nic")) states[*index] = decode<NicState>(nic.value());
  }
  return states;
}

// A search of the text is many times quicker than parsing it, and a run may hold a million results.
bool mentions(const Result& result, std::string_view key) {
  return result.details.text().find(key) != std::string_view::npos;
}

}  // namespace

ResultReadings readings_of(const Test& test, const Result& result) {
  if (!mentions(result, "\"telemetry\"") && !mentions(result, "\"nics\"")) return {};
  const Json details = result.details.parse();
  ResultReadings readings;
  if (const Json& members = at(details, "members"); members.is_array() && test.nics.empty()) {
    for (const Json& member : members) readings.gpus.push_back(gpu_readings(test, member));
  } else if (details.contains("telemetry")) {
    readings.gpus.push_back(gpu_readings(test, details));
  }
  add_nic_series(details, readings);
  for (const Json& member : at(details, "members")) add_nic_series(member, readings);
  readings.elapsed = seconds_at(details, "elapsed_s");
  for (const GpuReadings& gpu : readings.gpus) readings.elapsed = std::max(readings.elapsed, gpu.elapsed);
  readings.nics = nic_states(at(details, "nics"));
  readings.nic_starts = nic_states(at(details, "nic_start_states"));
  return readings;
}

double core_wait_of(const Result& result) {
  if (!mentions(result, core_wait_key)) return 0;
  const Json details = result.details.parse();
  const Json& share = at(details, core_wait_key);
  return share.is_number() ? share.get<double>() : 0;
}

void store_start_states(const Test& test, Result& result, const Host& host) {
  if (!mentions(result, "\"state\"") && !mentions(result, "\"nics\"")) return;
  Json details = result.details.parse();
  const auto store = [&](Json& of_one_gpu) {
    const Gpu* gpu = host.find_gpu(gpu_readings(test, of_one_gpu).gpu);
    if (gpu != nullptr && of_one_gpu.contains("state")) of_one_gpu["start_state"] = gpu->facts.parse();
  };
  store(details);
  if (at(details, "members").is_array()) std::ranges::for_each(details["members"], store);
  for (const Nic& nic : host.nics) {
    const std::string part = nic_part(nic.index);
    if (at(details, "nics").contains(part)) details["nic_start_states"][part] = nic.facts.parse();
  }
  result.details = details;
}

GpuState state_of(const Gpu& gpu) { return decode<GpuState>(gpu.facts.parse()); }
NicState state_of(const Nic& nic) { return decode<NicState>(nic.facts.parse()); }

PlannedReadings planned_readings(const Test& test, const Options& options) {
  if (test.skip) return {};
  if (test.metric == "health/nics" || test.metric == "soak/nics") return {.nic_state = true};
  if (test.metric == "health/gpu") return {.telemetry = true, .gpu_state = true};
  if (test.metric == "soak") return {.telemetry = true, .gpu_state = true, .gemm_series = true};
  const bool is_judged = test.tolerance == Tolerance::link || test.tolerance == Tolerance::compute;
  return {.telemetry = options.telemetry && is_judged && test.execution == Execution::one_worker &&
                       test.gpus.size() == 1};
}

}  // namespace shakedown
