#include "run/xid_watcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "core/kernel_log.hpp"

namespace shakedown::run {
namespace {

// The rank's loop turns much faster during a pair test, whose timings these calls would disturb.
constexpr Seconds between_polls{0.004};
constexpr Seconds patience_at_the_end{3};

}  // namespace

int serve_as_xid_worker(ListenForXids listen) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Channel channel{worker_socket};
  const auto order = channel.receive();
  if (!order) throw UsageError{"`worker` is started by `run`, not by hand", "see `shakedown --help`"};
  // Stuck in the driver, this process may outlive SIGKILL, and a launcher waits for whoever has its pipes.
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, output);
  const auto has_rank_hung_up = [] {
    pollfd socket{.fd = worker_socket, .events = POLLIN};
    return ::poll(&socket, 1, 0) > 0;
  };
  listen(std::get<Place>(read_order(*order)).host.gpus,
         {.on_start = [&](XidWatch watch) { channel.send(write_report(XidWatchNews{std::move(watch)})); },
          .on_xid = [&](Xid xid) { channel.send(write_report(XidSeen{std::move(xid)})); },
          .should_stop = has_rank_hung_up});
  channel.send(write_report(XidsEnded{}));
  return 0;
}

void XidWatcher::open_log() {
  is_open_ = true;
  if (const int descriptor = platform::open_kernel_log(); descriptor >= 0) {
    log_.emplace(descriptor);
  } else {
    log_trouble_ =
        fmt::format("the kernel log could not be read ({}), and only it shows NVSwitch errors and every Xid",
                    std::strerror(errno));
  }
}

void XidWatcher::start(const Place& place) {
  if (!is_open_) return;
  for (const UnseenGpu& gpu : place.host.unseen_gpus) {
    if (gpu.withheld) withheld_.push_back(gpu.pci);
  }
  is_started_ = !place.host.gpus.empty() || withheld_.size() < place.host.unseen_gpus.size();
  if (!is_started_) return;
  if (place.host.gpus.empty()) return announce({});
  try {
    worker_.emplace(xid_worker).channel().send(write_order(place));
    is_listening_ = true;
  } catch (const NotRun&) {
    announce({.trouble = "the process that listens to NVML could not be started"});
  }
}

void XidWatcher::end(Seconds now) {
  give_up_at_ = now + patience_at_the_end;
  if (is_listening_) worker_->channel().hang_up();
}

std::vector<Report> XidWatcher::poll(Seconds now) {
  if (now < next_poll_ && !give_up_at_) return {};
  next_poll_ = now + between_polls;
  if (is_listening_) hear_worker(now);
  if (is_listening_ && give_up_at_ && now > *give_up_at_) {
    reports_.emplace_back(NvmlStuck{});
    dismiss_worker("NVML stopped answering");
  }
  if (is_started_ && log_) {
    add(log_->read_new(), now);
    if (log_->has_lost_lines() && !std::exchange(has_told_of_lost_lines_, true))
      announce({.trouble = "the kernel overwrote part of its log before it was read"});
  }
  if (!is_listening_ && std::exchange(give_up_at_, std::nullopt)) reports_.emplace_back(XidsEnded{});
  return std::exchange(reports_, {});
}

void XidWatcher::add(std::vector<Xid> xids, Seconds now) {
  for (Xid& xid : xids) {
    if (std::ranges::count(withheld_, xid.pci) == 0 && repeats_.is_news(xid, now))
      reports_.emplace_back(XidSeen{std::move(xid)});
  }
}

void XidWatcher::hear_worker(Seconds now) {
  Channel& channel = worker_->channel();
  channel.flush();
  std::vector<Xid> events;
  while (const auto line = channel.receive()) {
    Report report = read_report(*line);
    std::visit(Overloaded{[&](XidSeen& seen) { events.push_back(std::move(seen.xid)); },
                          [&](XidWatchNews& news) { announce(std::move(news.watch)); },
                          [&](XidsEnded&) { is_listening_ = false; }, [](auto&) {}},
               report);
  }
  // The driver logs an Xid before it sends the event, and the line says more.
  if (log_ && !events.empty()) add(log_->read_new(), now);
  add(std::move(events), now);
  if (is_listening_ && channel.ended()) dismiss_worker("the process that listens to NVML died");
}

void XidWatcher::announce(XidWatch watch) {
  watch.reads_kernel_log = log_.has_value();
  if (!std::exchange(is_announced_, true) && !log_trouble_.empty())
    watch.trouble = watch.trouble.empty() ? log_trouble_ : watch.trouble + "; " + log_trouble_;
  reports_.emplace_back(XidWatchNews{std::move(watch)});
}

void XidWatcher::dismiss_worker(const std::string& what_happened) {
  worker_->kill();
  is_listening_ = false;
  announce({.trouble = what_happened + ", so its events may be missing"});
}

}  // namespace shakedown::run
