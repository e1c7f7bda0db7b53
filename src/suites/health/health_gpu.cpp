#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "gpu/sampler.hpp"
#include "model/serialize.hpp"
#include "suites/copy/flow.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/health/health.hpp"
#include "topology/link_state.hpp"

namespace shakedown::suites::health {

Measurement measure_gpu(TaskContext& context) {
  constexpr int most_rounds = 200;
  const Gpu& gpu = context.gpus.front();
  const gpu::Sensors sensors{gpu};
  const gpu::Stream stream{gpu::open(gpu)};
  CheckedGemm product{stream, Precision::bf16, gemm_side(context.options), 1};
  copy::Pool pool;
  copy::Flow copies{copy::both_ways_to_host(gpu), context.host,
                    std::min(context.options.size().value_or(GiB), 64 * MiB), pool};
  context.start_together();

  gpu::Sampler sampler{gpu};
  std::vector<PcieHop> hops;
  const Seconds start = platform::now();
  // The simulator's rounds take no time to speak of, so it stops at the first.
  for (int round = 0; round < (platform::is_simulated() ? 1 : most_rounds) &&
                      platform::now() - start < load_time(context.options);
       ++round) {
    for (int done = 0; done < 16; ++done) copies.enqueue();
    for (int done = 0; done < 24; ++done) product.enqueue();
    hops = topology::read_pcie_hops(gpu);
    product.check();
    for (const gpu::Stream* lane : copies.streams()) lane->wait();
    copies.check();
  }
  Telemetry telemetry = sampler.so_far();
  telemetry.hops = std::move(hops);
  if (!telemetry.sm_mhz)
    throw NotRun{"NVML does not give this GPU's clocks", "check nvidia-smi -q on this host"};
  return {.value = static_cast<double>(*telemetry.sm_mhz),
          .details = Json{{"telemetry", encode(telemetry)}, {"state", encode(sensors.state(1))}}};
}

Measurement with_telemetry(TaskContext& context, Measurement (*measure)(TaskContext&)) {
  const Test& test = context.test;
  // Small calls are timed by the host's clock, and NVML competes with them for the driver.
  const bool is_judged = test.tolerance == Tolerance::link || test.tolerance == Tolerance::compute;
  if (!context.options.telemetry || !is_judged || test.execution != Execution::one_worker ||
      test.gpus.size() != 1)
    return measure(context);
  std::optional<gpu::Sampler> sampler;
  try {
    sampler.emplace(context.gpus.front());
  } catch (const NotRun&) {
    return measure(context);  // The health suite and the judge say that NVML is missing.
  }
  Measurement measurement = measure(context);
  Telemetry telemetry = sampler->so_far();
  if (test.resource == Resource::pcie) telemetry.hops = topology::read_pcie_hops(context.gpus.front());
  // The health result lists every hop. Here only those in doubt are worth their space.
  std::erase_if(telemetry.hops, [](const PcieHop& hop) { return hop.now == hop.capable; });
  Json details = measurement.details.parse();
  details["telemetry"] = encode(telemetry);
  measurement.details = details;
  return measurement;
}

}  // namespace shakedown::suites::health
