#include "run/gpu_probe.hpp"

#include <poll.h>

#include <algorithm>

#include "run/messages.hpp"
#include "run/signals.hpp"
#include "run/timing.hpp"

namespace shakedown::run {

GpuProbe::GpuProbe() { worker_.channel().send(write_order(FindGpus{.only_starts = true})); }

Probe GpuProbe::answer(Seconds deadline, std::span<UnseenGpu> on_bus) {
  FindGpus order;
  for (const UnseenGpu& gpu : on_bus) order.on_bus.push_back(gpu.pci);
  worker_.channel().send(write_order(order));
  Probe probe = wait_for_answer(deadline, on_bus);
  worker_.kill();
  return probe;
}

Probe GpuProbe::wait_for_answer(Seconds deadline, std::span<UnseenGpu> on_bus) {
  AwakeClock clock;
  while (clock.now() < deadline && stop_signal() == 0) {
    const auto ending = worker_.ending();
    if (const auto line = worker_.channel().receive()) {
      auto [probe, withheld] = std::get<FoundGpus>(read_report(*line));
      for (UnseenGpu& gpu : on_bus) gpu.withheld |= std::ranges::count(withheld, gpu.pci) > 0;
      return std::move(probe);
    }
    if (ending)
      return {.no_gpu_reason = "the probe " + *ending,
              .fault = is_crash_signal(worker_.signal()) ? std::optional{Kind::crash} : std::nullopt};
    pollfd readable{.fd = worker_.channel().socket(), .events = POLLIN};
    poll(&readable, 1, 20);
  }
  if (stop_signal() != 0) return {.no_gpu_reason = "the job was stopped"};
  return {.no_gpu_reason = "CUDA did not answer in " + format_time(deadline), .fault = Kind::hang};
}

}  // namespace shakedown::run
