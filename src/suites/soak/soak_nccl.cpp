#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "gpu/sampler.hpp"
#include "model/serialize.hpp"
#include "model/soak_lines.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/screen/sm_screen.hpp"
#include "suites/soak/loads.hpp"
#include "suites/soak/record.hpp"
#include "suites/soak/sensor_log.hpp"
#include "suites/soak/soak.hpp"

namespace shakedown::suites::soak {
namespace {

using Clock = std::chrono::steady_clock;
using enum kernels::Precision;

// The turns of a round, all equally long. Neighbours run at like clocks, so that the GPU's power control has
// little to catch up with.
constexpr std::array rotation{bf16, bf16, bf16, bf16, fp16, fp8, int8, tf32, fp64, fp32};

// Enough to hide the host's pauses, and few enough that a turn ends on time.
constexpr std::size_t batches_in_flight = 3;

// 15 to 25 ms of work on an H100, after which the memory test has its 0.7 ms.
int products_in_batch(Precision precision) {
  if (platform::is_simulated() || precision == fp64 || precision == fp32) return 1;
  return 16 / static_cast<int>(kernels::traits_of(precision).input_bytes);
}

// Their first checks come before any other GPU has a part in the task.
std::map<Precision, CheckedGemm> prepare_products(const gpu::Stream& stream, const TaskContext& context) {
  std::map<Precision, CheckedGemm> products;
  for (const Precision precision : rotation) {
    try {
      products.try_emplace(precision, stream, precision, gemm_side(context.options), 1);
    } catch (const NotApplicable&) {
      if (precision == bf16) throw;
    } catch (const WrongData& wrong) {
      throw WrongData{wrong.what(), {gpu_part(context.gpus.front().index)}};
    }
  }
  return products;
}

std::optional<CollectiveLoad> prepare_collectives(TaskContext& context, gpu::Device device) {
  if (context.member.count == 1) return std::nullopt;
  return std::optional<CollectiveLoad>{std::in_place, context, device};
}

class GpuSoak {
 public:
  explicit GpuSoak(TaskContext& context)
      : context_{context},
        gpu_{context.gpus.front()},
        stream_{gpu::open(gpu_)},
        products_{prepare_products(stream_, context)},
        screen_{stream_},
        copies_{context, stream_.device()},
        collectives_{prepare_collectives(context, stream_.device())},
        memory_{context, stream_},
        sensors_{gpu_},
        sampler_{gpu_},
        record_{{.kind = ComponentKind::gpu, .index = gpu_.index}, context.test.duration, context.earlier} {
    for (const Precision precision : rotation)
      turns_.push_back({products_.contains(precision) ? precision : bf16, gpu::Event{stream_.device()}});
    while (batch_ends_.size() < batches_in_flight) batch_ends_.emplace_back(stream_.device());
    turn_length_ = round_length(context.test.duration, context.options.deadline) /
                   static_cast<double>(rotation.size() + (collectives_ ? 1 : 0));
  }

  Measurement run() {
    context_.start_together();
    const auto start = Clock::now();
    while (true) {
      run_turns();
      screen_.begin(record_.rounds() + 1, screen_steps());
      const Outcome copied = copies_.end();
      const screen::SmVerdict screened = screen_.end();
      if (collectives_) run_collectives();
      stream_.wait();
      record_.end_round(Clock::now() - start);
      note_screen(screened);
      note_round(copied);
      renew_a_product();

      const bool time_is_up = record_.now() >= context_.test.duration;
      if (collectives_ ? collectives_->anyone(time_is_up) : time_is_up) break;
      report();
    }
    Measurement all = so_far();
    context_.checkpoint(all, record_.wrong());
    if (const auto wrong = record_.wrong()) throw WrongData{*wrong};
    return all;
  }

 private:
  struct Turn {
    Precision precision;
    gpu::Event end;
    int products = 0;
  };

  // Returns how many products it queued. It waits only while the GPU has other batches to work on.
  int enqueue_batch(Precision precision, bool times_memory = false) {
    const gpu::Event& end = batch_ends_[batches_++ % batches_in_flight];
    gpu::check(cudaEventSynchronize(end.get()), "finish the GPU's work");
    const int count = products_in_batch(precision);
    for (int done = 0; done < count; ++done) products_.at(precision).enqueue_checked();
    memory_.enqueue(times_memory);
    end.record(stream_);
    return count;
  }

  // Turns end by the clock, not by a count, so that a slow GPU does not keep the others waiting.
  void run_turns() {
    copies_.begin();
    round_start_.record(stream_);
    for (Turn& turn : turns_) {
      const auto end = Clock::now() + turn_length_;
      // The copies that are queued by then last about as long as the rest of the round.
      const auto last_top_up = &turn == &turns_.back() ? end - Seconds{0.08} : end;
      turn.products = 0;
      do {
        const bool is_first = turn.products == 0;
        turn.products += enqueue_batch(turn.precision, is_first);
        if (is_first || Clock::now() < last_top_up) copies_.top_up();
      } while (Clock::now() < end);
      turn.end.record(stream_);
      read_sensors();
    }
  }

  // NCCL's kernels take SMs from the products while they wait for each other, so these are not rated.
  void run_collectives() {
    const auto end = Clock::now() + turn_length_;
    for (bool is_first = true;; is_first = false) {
      enqueue_batch(bf16);
      if (collectives_->anyone(!is_first && Clock::now() >= end)) return;
      collectives_->run();
    }
  }

  void read_sensors() {
    const gpu::Sensors::Reading reading = sensors_.read();
    link_.add(reading.link);
    clock_.add(reading.sm_mhz);
    temperature_.add(reading.celsius);
    power_.add(reading.watts);
  }

  // By the GPU's clock from the start of its turns to their end, with every check and pause in between.
  double rate_of(Precision precision) const {
    double products = 0;
    Seconds took{0};
    const gpu::Event* start = &round_start_;
    for (const Turn& turn : turns_) {
      if (turn.precision == precision) {
        products += turn.products;
        took += turn.end.since(*start);
      }
      start = &turn.end;
    }
    return products * products_.at(precision).flops() / took.count() / 1e12;
  }

  // About 20 ms of a full round. It draws less than the products, and a longer one would let the chip cool.
  unsigned screen_steps() const {
    return std::max(100U, static_cast<unsigned>(turn_length_.count() * 20'000));
  }

  void note_screen(const screen::SmVerdict& verdict) {
    if (!verdict.wrong.empty()) note_own("in the screen, " + verdict.wrong);
    sms_screened_ = std::min(sms_screened_, verdict.reached.size());
  }

  void note_round(const Outcome& copied) {
    record_.add_rate(soak_lines::gemm, "TFLOP/s", rate_of(bf16));
    for (auto& [precision, product] : products_) {
      if (const std::string wrong = product.take_wrong(); !wrong.empty()) note_own(wrong);
      if (precision == bf16) continue;
      record_.plot(fmt::format("{} {}", soak_lines::gemm, kernels::traits_of(precision).name),
                   precision == int8 ? "TOP/s" : "TFLOP/s", rate_of(precision));
    }
    note(soak_lines::copies, copied);
    note(soak_lines::memory, memory_.end());
    if (collectives_) note(soak_lines::all_reduce, collectives_->end());
    record_.plot(soak_lines::clock, "MHz", clock_.take());
    record_.plot(soak_lines::temperature, "°C", temperature_.take());
    record_.plot(soak_lines::power, "W", power_.take());
  }

  void note(std::string_view line, const Outcome& outcome) {
    record_.plot(line, "GB/s", outcome.gb_per_s);
    if (outcome.wrong) record_.note_wrong(*outcome.wrong);
  }

  void note_own(const std::string& wrong) { record_.note_wrong(WrongData{wrong, {gpu_part(gpu_.index)}}); }

  // Faults depend on the data, so the factors change. One precision a round keeps the cost small.
  void renew_a_product() try {
    const std::size_t round = record_.rounds();
    std::next(products_.begin(), static_cast<std::ptrdiff_t>(round % products_.size()))
        ->second.reseed(round + 1);
  } catch (const WrongData& wrong) {
    note_own(wrong.what());
  }

  void report() {
    if (!record_.take_checkpoint()) return context_.checkpoint({}, std::nullopt);
    // The GPU works on while NVML is asked for its counters.
    for (std::size_t batch = 0; batch < batches_in_flight; ++batch) enqueue_batch(bf16);
    context_.checkpoint(so_far(), record_.wrong());
  }

  Measurement so_far() {
    Telemetry telemetry = sampler_.so_far();
    telemetry.link = link_.get();
    GpuState state = sensors_.state(1);
    // Our own workers on this GPU cannot be told from strangers.
    if (context_.options.ranks_per_gpu > 1) telemetry.other_processes = state.other_processes = std::nullopt;
    Json details = record_.details(telemetry);
    details.update({{"memory_tested_bytes", memory_.covered()},
                    {"sms_screened", sms_screened_},
                    {"state", encode(state)}});
    return {.value = record_.mean_rate(), .details = details};
  }

  TaskContext& context_;
  const Gpu& gpu_;
  gpu::Stream stream_;
  std::map<Precision, CheckedGemm> products_;
  screen::SmScreen screen_;
  CopyLoad copies_;
  std::optional<CollectiveLoad> collectives_;
  MemoryLoad memory_;
  gpu::Sensors sensors_;
  gpu::Sampler sampler_;
  Record record_;

  Seconds turn_length_{0};
  gpu::Event round_start_{stream_.device()};
  std::deque<Turn> turns_;
  std::deque<gpu::Event> batch_ends_;
  std::size_t batches_ = 0;
  std::size_t sms_screened_ = screen_.sm_count();  // In the round that reached the fewest.
  SlowestLink link_;
  Mean clock_;
  Mean temperature_;
  Mean power_;
};

}  // namespace

Measurement measure(TaskContext& context) { return GpuSoak{context}.run(); }

}  // namespace shakedown::suites::soak
