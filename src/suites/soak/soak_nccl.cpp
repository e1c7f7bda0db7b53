#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/time_series.hpp"
#include "gpu/sampler.hpp"
#include "gpu/timer.hpp"
#include "model/serialize.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/soak/loads.hpp"
#include "suites/soak/soak.hpp"

namespace shakedown::suites::soak {
namespace {

constexpr int products_in_round = 32;

// What one GPU has shown so far.
class Record {
 public:
  Record(const Gpu& gpu, Seconds duration)
      : gpu_{gpu.index}, first_interval_{std::min(duration / 40, Seconds{2})} {}

  void start_round() {
    now_ = std::chrono::steady_clock::now() - start_;
    ++rounds_;
  }
  Seconds now() const { return now_; }

  void plot(const char* name, const char* unit, std::optional<double> value) {
    if (!value) return;
    const auto line =
        std::find_if(lines_.begin(), lines_.end(), [&](const Line& known) { return known.name == name; });
    (line != lines_.end() ? *line : lines_.emplace_back(Line{name, unit, TimeSeries{first_interval_}}))
        .series.add(now_, *value);
  }

  // `is_own` if no other GPU had a part in the load.
  void add(const char* name, const Outcome& outcome, bool is_own = true) {
    plot(name, "GB/s", outcome.gb_per_s);
    if (!outcome.wrong.empty()) note_wrong(outcome.wrong, is_own);
  }

  void note_wrong(const std::string& evidence, bool is_own = true) {
    if (wrong_checks_++ == 0 || (is_own && !wrong_is_own_))
      first_wrong_ = fmt::format("after {}, {}", format_time(now_), evidence);
    wrong_is_own_ |= is_own;
  }

  std::optional<WrongData> wrong() const {
    if (wrong_checks_ == 0) return std::nullopt;
    return WrongData{fmt::format("{} checks in {} rounds found wrong data; first, {}", wrong_checks_, rounds_,
                                 first_wrong_),
                     wrong_is_own_ ? std::vector{gpu_part(gpu_)} : std::vector<std::string>{}};
  }

  Json details() const {
    Json lines = Json::array();
    for (const Line& line : lines_) {
      std::vector<double> values = line.series.means();
      for (double& value : values) value = std::round(value * 1000) / 1000;
      lines.push_back({{"name", line.name}, {"unit", line.unit}, {"values", values}});
    }
    return {{"gpu", gpu_},
            {"rounds", rounds_},
            {"wrong_checks", wrong_checks_},
            {"elapsed_s", now_.count()},
            {"series", {{"interval_s", lines_.front().series.interval().count()}, {"lines", lines}}}};
  }

 private:
  struct Line {
    std::string name;
    std::string unit;
    TimeSeries series;
  };

  int gpu_;
  Seconds first_interval_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Seconds now_{0};
  std::vector<Line> lines_;
  std::size_t rounds_ = 0;
  std::size_t wrong_checks_ = 0;
  std::string first_wrong_;
  bool wrong_is_own_ = false;
};

// Its first check comes before any other GPU has a part in the task.
CheckedGemm prepare_product(const gpu::Stream& stream, const Gpu& gpu, const Options& options) try {
  return CheckedGemm{stream, Precision::bf16, gemm_side(options), 1};
} catch (const WrongData& wrong) {
  throw WrongData{wrong.what(), {gpu_part(gpu.index)}};
}

// Every product is checked, since a rare wrong one would be overwritten by the next.
double run_products(CheckedGemm& product, gpu::Timer& timer, Record& record) {
  Seconds busy{0};
  for (int done = 0; done < products_in_round; ++done) {
    busy += timer.time_ungated([&] { product.enqueue(); });
    try {
      product.check();
    } catch (const WrongData& wrong) {
      record.note_wrong(wrong.what());
    }
  }
  return product.flops() * products_in_round / busy.count() / 1e12;
}

}  // namespace

Measurement measure(TaskContext& context) {
  const Gpu& gpu = context.gpus.front();
  const gpu::Stream stream{gpu::open(gpu)};
  CheckedGemm product = prepare_product(stream, gpu, context.options);
  gpu::Timer timer{stream};
  CopyLoad copies{context, stream.device()};
  std::optional<CollectiveLoad> collectives;
  if (context.member.count > 1) collectives.emplace(context, stream.device());
  MemoryLoad memory{context.options, stream.device()};
  gpu::Sampler sampler{gpu};
  context.start_together();

  Record record{gpu, context.test.duration};
  double sum_of_rates = 0;
  double rounds = 0;
  const auto so_far = [&] {
    Json details = record.details();
    Telemetry telemetry = sampler.so_far();
    GpuState state = gpu::Sensors{gpu}.state(1);
    // Our own workers on this GPU cannot be told from strangers.
    if (context.options.ranks_per_gpu > 1) telemetry.other_processes = state.other_processes = std::nullopt;
    details.update({{"memory_tested_bytes", memory.covered()},
                    {"telemetry", encode(telemetry)},
                    {"state", encode(state)}});
    return Measurement{.value = sum_of_rates / rounds, .details = details};
  };
  const Seconds between_checkpoints = std::min(context.test.duration / 20, context.options.deadline / 4);
  Seconds last_checkpoint{0};
  for (bool time_is_up = false; !time_is_up;) {
    record.start_round();
    const bool was_wrong = record.wrong().has_value();
    if (collectives) collectives->begin();
    copies.begin();
    memory.begin();
    const double tflops = run_products(product, timer, record);
    sum_of_rates += tflops;
    ++rounds;
    record.plot("gemm", "TFLOP/s", tflops);
    record.add("copy to GPU", copies.end());
    record.add("memory test", memory.end());
    if (collectives) record.add("all-reduce", collectives->end(), false);
    const gpu::Sensors::Reading reading = sampler.latest();
    record.plot("SM clock", "MHz", reading.sm_mhz);
    record.plot("temperature", "°C", reading.celsius);
    record.plot("power", "W", reading.watts);

    time_is_up = record.now() >= context.test.duration;
    if (collectives) time_is_up = collectives->anyone(time_is_up);
    if (time_is_up || was_wrong != record.wrong().has_value() ||
        record.now() - last_checkpoint >= between_checkpoints) {
      context.checkpoint(so_far(), record.wrong());
      last_checkpoint = record.now();
    }
  }
  if (const auto wrong = record.wrong()) throw WrongData{*wrong};
  return so_far();
}

}  // namespace shakedown::suites::soak
