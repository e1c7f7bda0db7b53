#include "gpu/nvml_events.hpp"

#include <fmt/core.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>

#include "core/error.hpp"
#include "gpu/nvml_calls.hpp"
#include "model/xid_lines.hpp"

namespace shakedown::gpu {
namespace {

using nvml::Status;

// An event ends a wait at once. This only bounds how long the run's end waits for the listener.
constexpr std::chrono::milliseconds longest_wait{25};
// A storm of events or errors must not hold up the end.
constexpr int most_events_at_the_end = 1000;
constexpr int most_errors_at_the_end = 8;

class Events {
 public:
  explicit Events(const XidListener& listener) : listener_{listener} {}

  XidWatch subscribe(const std::vector<Gpu>& gpus) {
    XidWatch watch;
    for (const Gpu& gpu : gpus) {
      if (const std::string trouble = subscribe(gpu); trouble.empty()) {
        watch.gpus.push_back(gpu.index);
      } else {
        watch.trouble = "NVML's events could not be had: " + trouble;
      }
    }
    return watch;
  }

  Status wait(std::chrono::milliseconds longest) {
    nvml::Event event{};
    const Status status =
        nvml::call("nvmlEventSetWait_v2", set_, &event, static_cast<unsigned>(longest.count()));
    if (status == nvml::success && event.type == nvml::xid_event && addresses_.contains(event.gpu))
      listener_.on_xid({.pci = addresses_.at(event.gpu), .number = static_cast<int>(event.data)});
    if (status == nvml::gpu_is_lost) find_lost_gpus();
    // An error comes back at once, and will again.
    if (status != nvml::success && status != nvml::timeout) std::this_thread::sleep_for(longest);
    return status;
  }

  // An error may stand before the events of other GPUs.
  void take_what_is_left() {
    for (int events = 0, errors = 0; events < most_events_at_the_end && errors < most_errors_at_the_end;) {
      const Status status = wait({});
      if (status == nvml::timeout) break;
      ++(status == nvml::success ? events : errors);
    }
    find_lost_gpus();
  }

 private:
  // The wait does not say which GPU is lost, and the driver cannot always send an event for one.
  void find_lost_gpus() {
    std::erase_if(addresses_, [&](const auto& gpu) {
      unsigned replays = 0;
      if (nvml::call("nvmlDeviceGetPcieReplayCounter", gpu.first, &replays) != nvml::gpu_is_lost)
        return false;
      listener_.on_xid({.pci = gpu.second, .number = xid_fallen_off_the_bus});
      return true;
    });
  }

  // Returns what went wrong, if anything.
  std::string subscribe(const Gpu& gpu) {
    try {
      const nvml::Handle handle = nvml::handle_of(gpu.pci);
      Status status = set_ == nullptr ? nvml::call("nvmlEventSetCreate", &set_) : nvml::success;
      if (status == nvml::success)
        status = nvml::call("nvmlDeviceRegisterEvents", handle, nvml::xid_event, set_);
      if (status != nvml::success) return fmt::format("it refused with error {}", status);
      addresses_[handle] = gpu.pci;
      return {};
    } catch (const NotRun& error) {
      return cause_in(error.what());
    }
  }

  const XidListener& listener_;
  nvml::EventSet set_ = nullptr;  // It ends with the process, as NVML itself does.
  std::map<nvml::Handle, std::string> addresses_;
};

}  // namespace

void listen_for_xids(const std::vector<Gpu>& gpus, const XidListener& listener) {
  Events events{listener};
  const XidWatch watch = events.subscribe(gpus);
  listener.on_start(watch);
  if (watch.gpus.empty()) return;
  while (!listener.should_stop()) events.wait(longest_wait);
  events.take_what_is_left();
}

}  // namespace shakedown::gpu
