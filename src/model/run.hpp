#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/json_text.hpp"
#include "model/inventory.hpp"
#include "model/options.hpp"
#include "model/task.hpp"

namespace shakedown {

enum class Source { measured, simulated, imported };
enum class Verdict { pass, fail, incomplete };
enum class Severity { warn, fail };
enum class Kind { slow, corrupt, crash, hang, missing, link_state, throttled, errors, flaky, setup };

enum class ComponentKind { host, numa, gpu, nic, rail, path, leaf, spine, cable, nvlink_domain };

// A host, or one of its parts by the label that reports use. model/component.hpp has the typed form.
struct Suspect {
  std::size_t host = 0;
  std::string part;  // Empty for the whole host.

  auto operator<=>(const Suspect&) const = default;
};

// How a task ended.
struct Result {
  Status status = Status::not_run;
  std::optional<Kind> fault;   // corrupt, crash or hang, with the status failed or timed_out.
  bool reduced = false;        // An elastic test that left bad members out; its speed compares with nothing.
  bool is_checkpoint = false;  // What a long task had found when it was last heard. It has not ended.
  std::string reason;
  double value = 0;                // In the test's unit; only with the status measured.
  std::vector<float> samples_s;    // The time of one operation in each sample.
  std::vector<Suspect> suspects;   // For a fault, likeliest first.
  std::vector<float> role_values;  // Each member's or direction's own figure, where there are several.
  JsonText details;
};

// Something between hosts that can be at fault: a rail, a switch, a cable, or the paths between groups of
// hosts.
struct FabricComponent {
  ComponentKind kind = ComponentKind::path;
  std::string name;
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
  // A fault outside the hosts has no `host`, but a component and the hosts that it affects. It fails the
  // run, and none of those hosts.
  std::optional<FabricComponent> component;
  std::vector<std::size_t> hosts;
};

// One of the runs that a sign-off joins, and the range of the joined tasks that came from it.
struct Origin {
  std::string name;  // Its directory.
  std::string command;
  std::string started;
  std::optional<Seconds> took;
  std::size_t hosts = 0;
  std::size_t first_task = 0;
  std::size_t task_count = 0;
};

struct RunInfo {
  Source source = Source::measured;
  std::string command;
  std::string started;  // UTC, as 2026-01-31T12:00:00Z.
  std::map<std::string, std::string> versions;
  Options options;
  JsonText expectations;  // As resolved when the run began, so that it can be judged again without the file.
  std::vector<std::string> default_suites;  // What a whole run consists of. Empty in older journals.
  std::vector<Origin> joined;               // Oldest first. Empty unless this is a sign-off.
  std::string judged_again_by;              // What `report --expect` named. No journal stores it.
};

// A launch that went on with a run, after an earlier one was cut short.
struct Resumption {
  std::string command;
  std::string started;
  Seconds after{0};         // How long the launches before it had run.
  std::vector<Rank> ranks;  // The inventory has those of the first launch.
};

// An error that the GPU driver reported during the run.
struct Xid {
  std::size_t host = 0;
  std::string pci;  // Of the GPU or NVSwitch.
  int number = 0;
  bool from_switch = false;         // An SXid.
  std::string text;                 // The kernel log's line; NVML gives only the number.
  std::optional<std::size_t> task;  // The one that was running on that GPU, or had last run.
  Seconds after{0};                 // Since the run began.
};

// How a host's Xids were listened for.
struct XidWatch {
  std::size_t host = 0;
  std::vector<int> gpus;  // Those whose events NVML delivers.
  bool reads_kernel_log = false;
  std::string trouble;  // Why a source is missing, or why the watch ended early.
};

// Everything that a journal holds.
struct Run {
  RunInfo info;
  Inventory inventory;
  std::vector<Task> tasks;
  std::vector<Result> results;  // One for each task; not_run until it ends.
  std::vector<Finding> notes;   // What the runner or an importer saw that belongs to no task.
  std::optional<Seconds> took;  // Nothing if the run did not reach its end.
  std::vector<Resumption> resumptions;
  // Those that died, fell silent or never started. Each has a note, and takes no further part.
  std::vector<std::size_t> lost_hosts;
  std::vector<Xid> xids;
  std::vector<XidWatch> xid_watches;
};

enum class Against { floor, rated, peers, derived, exact };
enum class Outcome { pass, warn, fail };

// One standard, and how everything that was held to it came out.
struct Check {
  std::string name;  // A test's metric, or words for an exact check: "PCIe link width and generation".
  Against against = Against::exact;
  Bytes bytes = 0;              // The size of the transfers, where that applies.
  std::optional<double> limit;  // The value beyond which it fails; or warns, if it `only_warns`.
  bool only_warns = false;
  std::string unit;
  std::string source;     // Where the limit comes from: "60% of Gen5 x16".
  std::size_t count = 0;  // Of the results or parts that were held to it.
  std::optional<double> worst;
  std::string where;             // Of the worst: "node7 gpu2".
  std::optional<double> margin;  // Of the worst, as a share of the limit. Negative if it is beyond it.
  Outcome outcome = Outcome::pass;
};

struct NotChecked {
  std::string what;  // A metric, a suite or a kind of part.
  std::string reason;
};

// The check that a result came closest to failing.
struct TightestCheck {
  int check = -1;  // An index into Judgement::checks; -1 if its speed was held to nothing.
  float margin = 0;
};

struct Judgement {
  Verdict verdict = Verdict::incomplete;
  std::vector<Verdict> hosts;
  std::vector<Finding> findings;  // Failures first.
  std::vector<Check> checks;
  std::vector<NotChecked> not_checked;
  std::vector<TightestCheck> tightest;  // One for each task.
  std::string scope;  // Empty for a whole run, else what the verdict is limited to: "only the suite events".
};

inline constexpr int exit_usage = 2;
constexpr int exit_code(Verdict verdict) {
  return verdict == Verdict::pass ? 0 : verdict == Verdict::fail ? 1 : 3;
}

}  // namespace shakedown
