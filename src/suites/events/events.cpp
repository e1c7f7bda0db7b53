#include "suites/events/events.hpp"

#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "suites/compute/places.hpp"
#include "suites/events/calls.hpp"

namespace shakedown::suites {
namespace {

using events::Call;

// None is judged: the workers of a host share the driver's locks, so like GPUs differ for no fault of theirs.
Test describe(Call call, std::optional<bool> timing, const Options& options) {
  const std::string name = name_of(call);
  const std::string variant = !timing ? "" : *timing ? "_timing_on" : "_timing_off";
  const std::string note = !timing ? "" : *timing ? ", timing on" : ", timing off";
  return {.name = name + variant,
          .unit = "M/s",
          .expected = events::time_cap(options),
          .metric = "events/" + name + variant,
          .cell = {"events: calls", name + note},
          .params = timing ? Json{{"call", name}, {"timing", *timing}} : Json{{"call", name}}};
}

std::vector<Round> plan(const Host& host, const Options& options) {
  std::vector<Round> rounds;
  for (const Call call :
       {Call::create, Call::pool, Call::record, Call::query, Call::stream_wait, Call::destroy}) {
    for (const bool timing : {true, false})
      compute::add_on_gpus(rounds, host, describe(call, timing, options));
  }
  for (const Call call : {Call::kernel_launch, Call::graph_launch})
    compute::add_on_gpus(rounds, host, describe(call, std::nullopt, options));
  return rounds;
}

#if SHAKEDOWN_HAS_CUDA

Measurement measure(TaskContext& context) {
  const Json params = context.test.params.parse();
  const events::CallTimes times = events::time_calls(from_name<Call>(params.at("call").get<std::string>()),
                                                     params.value("timing", false), context);
  const double took_us = compute::microseconds(median(times.samples));
  return {1 / took_us, times.samples,
          Json{{"time_ns", took_us * 1e3},
               {"cpu_time_ns", compute::microseconds(times.cpu_time) * 1e3},
               {"calls_per_batch", times.batch}}};
}

#endif

}  // namespace

Suite events_suite() {
  return {.name = "events",
          .summary = "the host's cost of CUDA's event calls, of a kernel launch and of a graph launch",
          .plan_host = plan,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(measure)};
}

}  // namespace shakedown::suites
