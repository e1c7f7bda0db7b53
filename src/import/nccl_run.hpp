#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "import/nccl_ranks.hpp"
#include "import/nccl_table.hpp"
#include "import/transcript.hpp"

namespace shakedown::logs {

// What a log shows of one run of nccl-tests.
struct NcclRun {
  // The order in which a run prints its lines. One that is out of order begins the next run.
  enum class Stage { version, program, parameters, devices, ranks, header, rows };

  struct Failure {
    std::size_t line = 0;
    Kind fault = Kind::crash;
    std::string message;
    std::string host;  // That reported it.
    bool is_hosts_own = false;
    bool only_reports_exit = false;  // A traceback, or the launcher's word that a process ended badly.
    std::optional<SetupAdvice> setup;
  };

  // Keeps the most telling of the many lines that one fault prints.
  void add_failure(const Failure& another);

  std::optional<Stage> first_stage;
  std::size_t last_line = 0;
  std::string collective;
  std::map<std::string, std::string> versions;
  Bytes largest_size = 0;
  std::size_t gpus_per_process = 0;  // 0 if the log does not say.
  NcclRanks ranks;
  NcclTable table;

  std::optional<Failure> failure;
  std::optional<Failure> setup_failure;  // An error or a warning whose words show a wrong set-up.
  std::set<std::string> failed_hosts;    // Those with an error of their own.
  std::optional<std::size_t> wrong_values_line;
  bool cancelled = false;
  bool skipped = false;
  std::size_t endings = 0;
  // Several processes each ran the test alone, at the same time.
  bool is_copies = false;
  std::optional<double> average;
  std::vector<Remark> remarks;
};

std::vector<NcclRun> find_nccl_runs(const Transcript& transcript);

// The error on a line, if it is one. `run` is the last that began, or null.
std::optional<NcclRun::Failure> failure_on(const Line& line, const NcclRun* run);
// One of NCCL's warnings, if it shows a wrong set-up.
std::optional<NcclRun::Failure> setup_warning_on(const Line& line);
// A message that interrupts a row is glued to its last cell: "-1node7". Returns the cell and the host.
std::pair<std::string_view, std::string_view> unglue(std::string_view word,
                                                     const std::set<std::string>& hosts);

// nccl-tests built without MPI runs once in each process that a launcher starts, and their lines mix. This
// makes one run, marked is_copies, of the fragments that such lines were read as.
std::vector<NcclRun> join_copies(std::vector<NcclRun> runs);

}  // namespace shakedown::logs
