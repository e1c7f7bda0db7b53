#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "gpu/sampler.hpp"
#include "gpu/timer.hpp"
#include "model/serialize.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/soak/loads.hpp"
#include "suites/soak/record.hpp"
#include "suites/soak/soak.hpp"

namespace shakedown::suites::soak {
namespace {

constexpr int products_in_round = 32;

// `is_own` if no other GPU had a part in the load.
void add(Record& record, const char* name, const Outcome& outcome, bool is_own = true) {
  record.plot(name, "GB/s", outcome.gb_per_s);
  if (!outcome.wrong.empty()) record.note_wrong(outcome.wrong, is_own);
}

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

  Record record{{.kind = ComponentKind::gpu, .index = gpu.index}, context.test.duration, context.earlier};
  const auto so_far = [&] {
    Telemetry telemetry = sampler.so_far();
    GpuState state = gpu::Sensors{gpu}.state(1);
    // Our own workers on this GPU cannot be told from strangers.
    if (context.options.ranks_per_gpu > 1) telemetry.other_processes = state.other_processes = std::nullopt;
    Json details = record.details(telemetry);
    details.update({{"memory_tested_bytes", memory.covered()}, {"state", encode(state)}});
    return Measurement{.value = record.mean_rate(), .details = details};
  };
  const Seconds between_checkpoints = std::min(context.test.duration / 20, context.options.deadline / 4);
  Seconds last_checkpoint = record.now();
  for (bool time_is_up = false; !time_is_up;) {
    record.start_round();
    const bool was_wrong = record.wrong().has_value();
    if (collectives) collectives->begin();
    copies.begin();
    memory.begin();
    record.add_rate("gemm", "TFLOP/s", run_products(product, timer, record));
    add(record, "copy to GPU", copies.end());
    add(record, "memory test", memory.end());
    if (collectives) add(record, "all-reduce", collectives->end(), false);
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
