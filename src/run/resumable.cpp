#include "run/resumable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/serialize.hpp"

namespace shakedown::run {
namespace {

constexpr const char* start_anew = "start a new run with --out; `shakedown signoff` can join the two";

// From the key under which an option is stored.
std::string flag_of(std::string key) {
  static const std::map<std::string, std::string> renamed{{"suites", "suite"},
                                                          {"sizes", "size"},
                                                          {"duration_s", "duration"},
                                                          {"has_duration", "duration"},
                                                          {"telemetry", "no-telemetry"},
                                                          {"ranks_per_gpu", "test-ranks-per-gpu"},
                                                          {"test_handles", "test-nvlink"}};
  if (const auto found = renamed.find(key); found != renamed.end()) key = found->second;
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

[[noreturn]] void refuse_flag(const std::string& flag, const std::string& directory) {
  throw UsageError{fmt::format("{} differs from what the run in {} began with", flag, directory),
                   "leave it out: a resumed run keeps its options, and only --deadline may change"};
}

void require_same_options(const Options& stored, const Options& given, const std::string& directory) {
  const Json before = encode(stored);
  const Json defaults = encode(Options{});
  const Json asked = encode(given);
  for (const auto& [key, value] : asked.items()) {
    if (key != "deadline_s" && value != defaults.value(key, Json{}) && value != before.value(key, Json{}))
      refuse_flag(flag_of(key), directory);
  }
  if (given.has_duration && given.duration != stored.duration) refuse_flag("--duration", directory);
}

}  // namespace

std::string build_of(const RunInfo& info) {
  const auto version = [&](const char* key) {
    return info.versions.contains(key) ? info.versions.at(key) : "unknown";
  };
  return version("shakedown") + " " + version("commit");
}

Options options_to_resume(const journal::History& history, const RunInfo& launch,
                          const std::string& directory) {
  const RunInfo& info = history.run.info;
  if (info.source == Source::imported || !info.joined.empty())
    throw UsageError{directory + " holds imported logs or a sign-off, which measure nothing",
                     "name a run's directory"};
  if (history.run.took) {
    throw UsageError{fmt::format("the run in {} is finished", directory),
                     fmt::format("see `shakedown report`. To test hosts again, {}", start_anew)};
  }
  if (build_of(info) != build_of(launch) || info.source != launch.source) {
    const auto describe = [](const RunInfo& own) {
      return printable(build_of(own)) + (own.source == Source::simulated ? " (the simulator)" : "");
    };
    throw UsageError{fmt::format("the run in {} was begun by another build, {}, and this is {}", directory,
                                 describe(info), describe(launch)),
                     fmt::format("{}. `shakedown report` still shows what it measured", start_anew)};
  }
  if (history.is_damaged)
    throw UsageError{
        fmt::format("the journal in {} has damaged lines, which may have held a failure", directory),
        start_anew};
  require_same_options(info.options, launch.options, directory);
  if (!launch.expectations.empty() && launch.expectations.parse() != info.expectations.parse())
    refuse_flag("--expect", directory);
  Options options = info.options;
  if (launch.options.deadline != Options{}.deadline) options.deadline = launch.options.deadline;
  return options;
}

}  // namespace shakedown::run
