#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/xid_listener.hpp"
#include "run/messages.hpp"
#include "run/worker_process.hpp"
#include "run/xid_log.hpp"

namespace shakedown::run {

// The label of the worker that listens to NVML.
inline constexpr const char* xid_worker = "xids";

// The body of that worker. It listens until its rank hangs up.
int serve_as_xid_worker(ListenForXids listen);

// A host's watch for Xids, kept by its first rank. The rank reads the kernel log itself, and leaves NVML to a
// worker that outlives those that measure, since a sick GPU can hold any call to its driver for ever.
// No function here waits.
class XidWatcher {
 public:
  // A watcher that is never opened reports nothing but its end.
  void open_log();
  void start(const Place& place);
  // Asks for the last Xids. A later poll() gives XidsEnded.
  void end(Seconds now);
  // What there is to tell rank 0.
  std::vector<Report> poll(Seconds now);

 private:
  void add(std::vector<Xid> xids, Seconds now);
  void hear_worker(Seconds now);
  void announce(XidWatch watch);
  void dismiss_worker(const std::string& what_happened);

  bool is_open_ = false;
  bool is_started_ = false;
  bool is_announced_ = false;
  bool has_told_of_lost_lines_ = false;
  bool is_listening_ = false;
  std::optional<XidLog> log_;
  std::string log_trouble_;
  std::optional<WorkerProcess> worker_;
  std::vector<std::string> withheld_;  // The addresses of other jobs' GPUs.
  XidRepeats repeats_;
  Seconds next_poll_{0};
  std::optional<Seconds> give_up_at_;
  std::vector<Report> reports_;
};

}  // namespace shakedown::run
