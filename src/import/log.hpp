#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/nccl_messages.hpp"
#include "model/run.hpp"

// What another tool's log says, with hosts still known by name.
namespace shakedown::logs {

struct LoggedGpu {
  std::string host;
  std::optional<int> index;  // Only where the log's figures name GPUs by it.
  std::string address;       // As much of the PCI address as the log gives: "0000:5d:00" or "5d".
  std::string model;
  int twin = 0;  // Tells apart GPUs whose addresses differ only in what the log leaves out.
};

struct Entry {
  Test test;
  std::vector<std::string> hosts;
  Result result;
  std::vector<std::string> culprits;  // The hosts that caused a failure, where the log shows them.
  // The ranks of a collective inside one host, as a range of Log::gpus.
  std::size_t first_rank = 0;
  std::size_t listed_ranks = 0;
  // A sweep is judged at its top only: single sizes below it dip by 10% on healthy links.
  bool below_top_of_sweep = false;
  bool may_be_cut_short = false;  // It is the last row of a tool that prints nothing at its end.
};

struct Remark {
  Severity severity = Severity::warn;
  Kind kind = Kind::setup;
  std::string part;
  std::string message;
  std::string fix;
  std::size_t entry = 0;  // Its evidence.
};

// A wrong set-up spoils every run alike, so all that have the same cause become one finding.
struct SetupProblem {
  SetupAdvice advice;
  std::string example;  // A place in the log, perhaps with its words.
  std::size_t entry = 0;
};

struct Log {
  std::vector<LoggedGpu> gpus;
  std::vector<Entry> entries;
  std::size_t host_results = 0;  // The entries' hosts, summed.
  std::vector<Remark> remarks;
  std::vector<SetupProblem> setup_problems;
  std::map<std::string, std::map<std::string, std::string>> versions_by_host;
};

}  // namespace shakedown::logs
