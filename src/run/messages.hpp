#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/discovery.hpp"
#include "run/attempt.hpp"

// What rank 0, the agents and their workers say to each other. Each message is one line of JSON.
namespace shakedown::run {

// The name under which a rank's own pair test is addressed like a worker.
inline constexpr const char* rank_itself = "rank";

// Sent in both directions, when there is nothing else to say.
struct Beat {};

// Rank 0 is about to judge or write, and may be silent for long.
struct Busy {};
struct RollCall {
  std::size_t number = 0;
};
struct Dismiss {};
struct Place {
  Host host;
  Options options;
  Binding binding;
};
// A suite's input file.
struct Input {
  std::string suite;
  std::string text;
};
// From an agent to a worker of its own.
struct FindGpus {
  std::vector<std::string> on_bus;  // PCI addresses.
  bool only_starts = false;         // It gets no answer, and makes the next one quick.
};
// One member's share of a task.
struct RunTask {
  std::string worker;
  std::size_t task = 0;
  Test test;
  Membership member;
  std::vector<int> gpus;
  Binding binding;
  bool keep_cache = false;
  bool alone = false;        // No other worker needs its common start.
  bool more_follow = false;  // The worker has other tasks in this step. Those that share nothing run at once.
  int peer_rank = 0;         // In a pair test.
  JsonText earlier;          // See TaskContext.
};
struct Offer {
  std::size_t member = 0;
  std::string text;
};
// Ends a wait for the common start, or for an all-gather.
struct Go {
  std::string worker;
  std::vector<Offer> offers;  // Empty ones are left out, or a barrier would cost the square of its members.
};
struct Remove {
  std::string worker;
  bool by_force = false;
};
// Asks for the last Xids. Every rank answers with XidsEnded.
struct EndXidWatch {};
using Order =
    std::variant<Beat, Busy, RollCall, Dismiss, Place, Input, FindGpus, RunTask, Go, Remove, EndXidWatch>;

struct Hello {
  RankReport report;
};
struct Placed {
  Cpus cpus;
};
struct Present {
  std::size_t number = 0;  // The roll call's.
};
struct Signalled {
  int signal = 0;
};
struct FoundGpus {
  Probe probe;
  std::vector<std::string> withheld;  // Of those on the bus.
};
struct Started {
  std::string worker;
};
// Waits for the step's common start.
struct Ready {
  std::string worker;
};
// Waits for an all-gather.
struct Arrived {
  std::string worker;
  std::string offer;
};
// A long task's findings so far. It renews the deadline.
struct Checkpoint {
  std::string worker;
  Result result;
};
struct Done {
  std::string worker;
  MemberOutcome outcome;
  std::optional<std::size_t> task;  // Needed where the worker has several.
};
struct Gone {
  std::string worker;
  std::string how;  // "exited with status 1"
  int signal = 0;
  bool is_stuck = false;    // It outlived SIGKILL.
  bool was_absent = false;  // There was no such worker to remove.
};
// These four come from a host's XidWatcher. Rank 0 fills the host in.
struct XidSeen {
  Xid xid;
};
struct XidWatchNews {
  XidWatch watch;
};
struct NvmlStuck {};
struct XidsEnded {};
using Report = std::variant<Beat, Hello, Placed, Present, Signalled, FoundGpus, Started, Ready, Arrived,
                            Checkpoint, Done, Gone, XidSeen, XidWatchNews, NvmlStuck, XidsEnded>;

std::string write_order(const Order& order);
std::string write_report(const Report& report);
Order read_order(std::string_view line);
Report read_report(std::string_view line);

// For std::visit with a lambda for each message.
template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace shakedown::run
