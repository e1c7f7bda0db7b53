#include "suites/indicators/indicators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/text.hpp"
#include "suites/indicators/check.hpp"
#include "suites/indicators/measure.hpp"
#include "suites/indicators/prices/price_file.hpp"
#include "suites/indicators/serial.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::indicators {
namespace {

Test test_of(Family family, const std::string& device, const char* kind) {
  const char* name = traits_of(family).name;
  return {.name = fmt::format("{}_on_{}", name, device),
          .unit = "us",
          .lower_is_better = true,
          // Checking the output on one core takes most of the time.
          .expected = Seconds{0.015 + static_cast<double>(Output::bytes(family, default_bars)) / 2e9},
          .metric = fmt::format("indicators/{}/{}", name, kind),
          .resource = Resource::compute,
          .tolerance = Tolerance::advisory,
          .cell = {.table = "Indicators, warm compute", .row = device, .column = name},
          .params = Json{{"family", name}}};
}

std::vector<Round> plan(const Host& host, const Options& /*options*/) {
  const auto node =
      std::ranges::find_if(host.numa_nodes, [](const NumaNode& one) { return !one.cores.empty(); });
  std::vector<Round> rounds;
  for (const Family family : families) {
    Round round;
    for (const Gpu& gpu : host.gpus) {
      round.push_back(test_of(family, gpu_part(gpu.index), "gpu"));
      round.back().gpus = {gpu.index};
    }
    if (host.gpus.empty() && node != host.numa_nodes.end()) {
      round.push_back(test_of(family, "cpu", "cpu"));
      round.back().cpu_numa = node->id;
    }
    if (!round.empty()) rounds.push_back(std::move(round));
  }
  return rounds;
}

// Without a file, each worker makes the same walk itself.
std::string prepare(const Options& options, std::vector<std::string>& warnings) {
  if (options.bars.empty()) return {};
  const PriceFile file = read_price_file(options.bars);
  warnings.insert(warnings.end(), file.warnings.begin(), file.warnings.end());
  return bars_to_text(file.bars);
}

// Speed depends on the prices as well as on their number, so `compare` must tell two series apart.
std::string identity_of(const Series& series) {
  return fmt::format("{} with hash {:016x}", count_of(series.real_bars(), "bar"),
                     fingerprint(series.block().data(), series.block().size_bytes()));
}

Measurement measure_on_cpu(TaskContext& context) {
  const Family family = family_of(context.test);
  const Series& series = series_of(context);
  const Prices prices = series.prices();
  const topology::HostBuffer block{Output::bytes(family, prices.bars), context.binding.memory_numa};
  const Output output{family, block.data(), prices.bars};
  const auto compute = [&] { compute_serially(family, prices, output); };
  context.start_together();

  Outcome outcome;
  outcome.cold.compute = platform::time_on_host(compute);
  const std::uint64_t first = fingerprint(block.data(), block.size());
  std::memset(block.data(), poison, block.size());
  outcome.warm_compute =
      sample_on_host({.warm_ups = 0, .precision = 0.01, .time_cap = Seconds{0.1}}, compute);
  outcome.warm.compute = median(outcome.warm_compute);
  require_same_output(family, first, fingerprint(block.data(), block.size()));
  outcome.checksum = checksum(family, series, output);
  return measurement_of(family, series, outcome);
}

}  // namespace

Family family_of(const Test& test) {
  const auto name = test.params.parse().at("family").get<std::string>();
  for (const Family family : families) {
    if (name == traits_of(family).name) return family;
  }
  throw Error{"there is no indicator family " + name, "run the same build on every host"};
}

const Series& series_of(TaskContext& context) {
  struct Loaded {
    explicit Loaded(const std::string& input)
        : series{input.empty() ? random_walk(default_bars) : bars_from_text(input)} {}
    Series series;
  };
  return context.cache.get<Loaded>(context.input).series;
}

void require_same_output(Family family, std::uint64_t first, std::uint64_t last) {
  if (first != last)
    throw WrongData{
        fmt::format("two calls of {} on the same bars gave different bits", traits_of(family).name)};
}

Measurement measurement_of(Family family, const Series& series, const Outcome& outcome) {
  const Traits traits = traits_of(family);
  const std::size_t values = series.real_bars() * traits.variants;
  const auto seconds = [](const std::optional<Seconds>& time) { return time ? Json(time->count()) : Json(); };
  const auto describe = [&](const Call& call) {
    return Json{{"compute_seconds", call.compute.count()},
                {"host_to_device_seconds", seconds(call.host_to_device)},
                {"device_to_host_seconds", seconds(call.device_to_host)},
                {"max_gpu_memory_bytes", outcome.gpu_memory ? Json(*outcome.gpu_memory) : Json()}};
  };
  return {.value = outcome.warm.compute.count() * 1e6,
          .samples = outcome.warm_compute,
          .details =
              Json{{"family", traits.name},
                   {"bars", series.real_bars()},
                   {"input", identity_of(series)},
                   {"variants", traits.variants},
                   {"values", values},
                   {"checksum", outcome.checksum},
                   {"cold", describe(outcome.cold)},
                   {"warm", describe(outcome.warm)},
                   {"cold_values_per_second", static_cast<double>(values) / outcome.cold.compute.count()},
                   {"warm_values_per_second", static_cast<double>(values) / outcome.warm.compute.count()}}};
}

}  // namespace shakedown::indicators

namespace shakedown::suites {

Suite indicators_suite() {
  return {.name = "indicators",
          .summary = "five families of price indicators in fp64, each value checked against the CPU",
          .plan_host = indicators::plan,
          .prepare = indicators::prepare,
          .measure_on_cpu = indicators::measure_on_cpu,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(indicators::measure_on_gpu)};
}

}  // namespace shakedown::suites
