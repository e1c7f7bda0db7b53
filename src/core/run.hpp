#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/inventory.hpp"
#include "core/json_text.hpp"
#include "core/options.hpp"
#include "core/task.hpp"

namespace shakedown {

enum class Source { measured, simulated, imported };
enum class Verdict { pass, fail, incomplete };
enum class Severity { warn, fail };
enum class Kind { slow, corrupt, crash, hang, missing, link_state, throttled, errors, flaky, setup };

struct Suspect {
  std::size_t host = 0;
  std::string part;  // Empty for the whole host.

  auto operator<=>(const Suspect&) const = default;
};

// How a task ended.
struct Result {
  Status status = Status::not_run;
  std::optional<Kind> fault;  // corrupt, crash or hang, with the status failed or timed_out.
  bool reduced = false;       // An elastic test that left bad members out; its speed compares with nothing.
  std::string reason;
  double value = 0;               // In the test's unit; only with the status measured.
  std::vector<float> samples_s;   // The time of one operation in each sample.
  std::vector<Suspect> suspects;  // For a fault, likeliest first.
  JsonText details;
};

struct Finding {
  Severity severity = Severity::warn;
  Kind kind = Kind::setup;
  std::optional<std::size_t> host;  // Nothing for the run as a whole.
  std::string part;                 // Empty for the whole host.
  std::optional<std::size_t> peer;  // With `host`, a path that is at fault while neither end is.
  std::string message;
  std::string fix;
  std::vector<std::size_t> results;  // The evidence, most telling first.
  // In the unit of the first result, where speed is the evidence.
  std::optional<double> measured;
  std::optional<double> expected;
};

struct RunInfo {
  Source source = Source::measured;
  std::string command;
  std::string started;  // UTC, as 2026-01-31T12:00:00Z.
  std::map<std::string, std::string> versions;
  Options options;
  JsonText expectations;  // As resolved when the run began, so that it can be judged again without the file.
};

// Everything that a journal holds.
struct Run {
  RunInfo info;
  Inventory inventory;
  std::vector<Task> tasks;
  std::vector<Result> results;  // One for each task; not_run until it ends.
  std::vector<Finding> notes;   // What the runner or an importer saw that belongs to no task.
  std::optional<Seconds> took;  // Nothing if the run did not reach its end.
};

struct Judgement {
  Verdict verdict = Verdict::incomplete;
  std::vector<Verdict> hosts;
  std::vector<Finding> findings;  // Failures first.
};

inline constexpr int exit_usage = 2;
constexpr int exit_code(Verdict verdict) {
  return verdict == Verdict::pass ? 0 : verdict == Verdict::fail ? 1 : 3;
}

}  // namespace shakedown
