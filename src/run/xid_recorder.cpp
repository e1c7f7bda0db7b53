#include "run/xid_recorder.hpp"

#include <algorithm>

namespace shakedown::run {
namespace {

// The Xids of a worker's death may arrive just after its GPU has been given the next task. A new worker needs
// about this long before it can cause any of its own.
constexpr Seconds wake_of_a_failure{0.25};

bool is_about_xids(const Report& report) {
  return std::holds_alternative<XidSeen>(report) || std::holds_alternative<XidWatchNews>(report) ||
         std::holds_alternative<NvmlStuck>(report);
}

}  // namespace

void XidRecorder::place(const std::vector<Rank>& ranks) {
  for (const Rank& rank : ranks) host_of_rank_.push_back(rank.host);
  for (const Heard& heard : std::exchange(early_, {})) hear(heard);
}

void XidRecorder::see_order(int rank, const Order& order) {
  const auto* run = std::get_if<RunTask>(&order);
  if (run == nullptr) return;
  const std::size_t host = host_of_rank_.at(static_cast<std::size_t>(rank));
  last_on_host_[host] = run->task;
  for (const int gpu : run->gpus) {
    const Use use{run->task, journal_.elapsed()};
    if (const auto [known, is_first] = uses_.try_emplace({host, gpu}, use); !is_first)
      known->second = {use.task, use.since, known->second.task};
  }
}

void XidRecorder::hear(const Heard& heard) {
  if (!is_about_xids(heard.report)) return;
  if (host_of_rank_.empty()) return early_.push_back(heard);
  const std::size_t host = host_of_rank_.at(static_cast<std::size_t>(heard.rank));
  if (const auto* seen = std::get_if<XidSeen>(&heard.report)) {
    record(host, seen->xid);
  } else if (const auto* news = std::get_if<XidWatchNews>(&heard.report)) {
    XidWatch watch = news->watch;
    watch.host = host;
    journal_.record(std::move(watch));
  } else {
    journal_.note(
        {.kind = Kind::hang,
         .host = host,
         .message = "NVML did not answer at the end of the run, so a GPU or its driver may be stuck",
         .fix = "see whether nvidia-smi answers, and look for Xid 119 or 120 in the kernel log"});
  }
}

void XidRecorder::record(std::size_t host, Xid xid) {
  xid.host = host;
  xid.after = journal_.elapsed();
  xid.task = task_for(xid);
  journal_.record(std::move(xid));
}

std::optional<std::size_t> XidRecorder::task_for(const Xid& xid) const {
  const Run& run = journal_.run();
  const std::vector<Gpu>& gpus = run.inventory.hosts[xid.host].gpus;
  const auto gpu = std::ranges::find(gpus, xid.pci, &Gpu::pci);
  if (gpu == gpus.end()) {
    const auto last = last_on_host_.find(xid.host);
    return last == last_on_host_.end() ? std::nullopt : std::optional{last->second};
  }
  const auto found = uses_.find({xid.host, gpu->index});
  if (found == uses_.end()) return std::nullopt;
  const Use& use = found->second;
  const bool is_in_wake = use.before && run.results[*use.before].fault && !run.results[use.task].fault &&
                          xid.after - use.since < wake_of_a_failure;
  return is_in_wake ? use.before : use.task;
}

}  // namespace shakedown::run
