#include "import/nccl_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "import/importers.hpp"

namespace shakedown::logs {
namespace {

using Stage = NcclRun::Stage;

std::optional<Stage> stage_of(std::string_view text, const Words& words) {
  if (NcclTable::starts_row(words)) return Stage::rows;
  if (words.size() < 3 || words[0] != "#") return std::nullopt;
  if (words[1] == "nccl-tests") return Stage::version;
  if (contains(text, "Collective test starting")) return Stage::program;
  if (words[1] == "nThread") return Stage::parameters;
  if (words[1] == "Using" && words[2] == "devices") return Stage::devices;
  if (NcclRanks::is_rank(text, words)) return Stage::ranks;
  return NcclTable::is_header(words) ? std::optional{Stage::header} : std::nullopt;
}

// The piece of a row, if any, before "host:pid:tid [0] NCCL INFO ...".
Words before_debug_message(const Words& words, const NcclRun& run) {
  const auto source = std::ranges::find_if(words, [](std::string_view word) { return contains(word, ":"); });
  Words piece{words.begin(), source};
  if (source == words.end() || piece.empty()) return {};
  if (const auto cell = unglue(source->substr(0, source->find(':')), run.ranks.hosts()).first;
      !cell.empty()) {
    piece.push_back(cell);
  }
  return piece;
}

// "2.28.7" for the 22807 of "nccl-library=22807".
std::optional<std::string> library_version(std::string_view text) {
  const Words rest = words_of(after(text, "nccl-library=").value_or(""));
  const auto code = to_count(rest.empty() ? "" : rest.front());
  if (!code || *code < 10000) return std::nullopt;
  return fmt::format("{}.{}.{}", *code / 10000, *code / 100 % 100, *code % 100);
}

// The sizes that a run is to go through.
struct Sweep {
  Bytes smallest = 0;
  std::size_t factor = 0;  // 0 if it adds a step instead.

  Bytes last_size_within(Bytes limit) const {
    if (smallest == 0 || smallest > limit || factor < 2) return limit;
    Bytes size = smallest;
    while (size <= limit / factor) size *= factor;
    return size;
  }
};

class Reader {
 public:
  explicit Reader(const Transcript& transcript) : transcript_{transcript} {}

  std::vector<NcclRun> read() && {
    for (const Line& line : transcript_.lines) read_line(line);
    return join_copies(std::move(runs_));
  }

 private:
  bool is_running() const { return !runs_.empty() && runs_.back().endings == 0 && !runs_.back().failure; }

  NcclRun& begin_run() {
    NcclRun& run = runs_.emplace_back();
    require_within(transcript_.file, runs_.size(), most_results, "results");
    stage_ = Stage::version;
    sweep_ = {};
    run.collective = std::exchange(program_, {});
    for (const auto& [setting, line] : settings_) {
      remark(Kind::setup,
             fmt::format("{} was set, which keeps NCCL off its fastest path ({})", setting,
                         transcript_.place(line)),
             "run again without it, unless the slower path is what you meant to measure");
    }
    std::erase_if(settings_, [&](const auto& setting) { return !exported_.contains(setting.first); });
    return run;
  }

  void remark(Kind kind, std::string message, std::string fix, Severity severity = Severity::warn) {
    std::vector<Remark>& remarks = runs_.back().remarks;
    // A job may print one complaint without end.
    constexpr std::ptrdiff_t most_of_a_kind = 10;
    if (std::ranges::count(remarks, message, &Remark::message) > 0 ||
        std::ranges::count(remarks, kind, &Remark::kind) == most_of_a_kind)
      return;
    remarks.push_back(
        {.severity = severity, .kind = kind, .message = std::move(message), .fix = std::move(fix)});
  }

  void read_line(const Line& line) {
    if (read_failure(line)) return;
    const Words words = words_of(line.text);
    if (contains(line.text, " NCCL INFO ") || contains(line.text, " NCCL WARN ") ||
        line.text.starts_with("NCCL version ") || line.text.starts_with("# error: ")) {
      if (!runs_.empty()) read_debug_message(line, words);
    } else if (const auto stage = stage_of(line.text, words)) {
      read_stage(*stage, line, words);
    } else if (runs_.empty() || !(read_notice(line, words) || read_ending(line))) {
      if (is_running()) read_table(line, words);
      read_command(line, words);
    }
  }

  void read_table(const Line& line, const Words& words) {
    NcclRun& run = runs_.back();
    const std::size_t rows = run.table.rows().size();
    run.table.read(line.number, words);
    // NCCL got past what it warned of.
    if (run.table.rows().size() > rows && !run.failure) run.setup_failure.reset();
  }

  void read_debug_message(const Line& line, const Words& words) {
    NcclRun& run = runs_.back();
    if (is_running()) {
      if (line.text.ends_with("Using network Socket") && run.ranks.hosts().size() > 1) {
        remark(Kind::setup, fmt::format("NCCL used TCP sockets between hosts ({})", transcript_.file),
               "install the fabric's NCCL plugin or RDMA libraries, then run again");
      }
      if (const auto version = after(line.text, "NCCL version "); version && contains(*version, "+cuda")) {
        run.versions.emplace("nccl", to_name(version->substr(0, version->find('+'))));
      }
      read_table(line, before_debug_message(words, run));
    }
    if (run.endings == 0 && !run.setup_failure) run.setup_failure = setup_warning_on(line);
  }

  void read_stage(Stage stage, const Line& line, const Words& words) {
    const bool repeats = stage == stage_ && (stage == Stage::ranks || stage == Stage::rows);
    // Rank 0 may print a few more lines after another rank has failed.
    const bool continues = !runs_.empty() && runs_.back().endings == 0 && (stage > stage_ || repeats);
    NcclRun& run = continues ? runs_.back() : begin_run();
    stage_ = stage;
    if (!run.first_stage) run.first_stage = stage;
    run.last_line = line.number;
    if (stage == Stage::version) {
      if (const auto version = word_after(words, "version")) run.versions["nccl-tests"] = to_name(*version);
      if (const auto version = library_version(line.text)) run.versions["nccl"] = *version;
    } else if (stage == Stage::program) {
      run.collective = collective_of_program(line.text);
    } else if (stage == Stage::parameters) {
      read_parameters(words);
    } else if (stage == Stage::ranks) {
      run.ranks.read(line.text, words);
      require_within(transcript_.file, ++ranks_, most_gpus, "GPUs");
    } else if (stage == Stage::header) {
      run.table.read_header(words);
    } else if (stage == Stage::rows) {
      read_table(line, words);
    }
  }

  // "# nThread 1 nGpus 8 minBytes 8 maxBytes 1024 step: 2(factor) ..."
  void read_parameters(const Words& words) {
    const auto count_after = [&](std::string_view name) {
      return to_count(word_after(words, name).value_or("")).value_or(0);
    };
    NcclRun& run = runs_.back();
    run.largest_size = count_after("maxBytes");
    run.gpus_per_process = count_after("nThread") * count_after("nGpus");
    sweep_.smallest = count_after("minBytes");
    if (const auto step = word_after(words, "step:"); step && step->ends_with("(factor)")) {
      sweep_.factor = to_count(step->substr(0, step->find('('))).value_or(0);
    }
  }

  // What stands between the list of ranks and the first row.
  bool read_notice(const Line& line, const Words& words) {
    NcclRun& run = runs_.back();
    if (line.text.starts_with("# Reducing maxBytes to ")) {
      if (const auto limit = to_count(words[4])) run.largest_size = sweep_.last_size_within(*limit);
    } else if (line.text.ends_with("is not a power of 2, skipping")) {
      run.skipped = true;
    } else if (stage_ == Stage::ranks && NcclRanks::is_ellipsis(words)) {
      run.ranks.read_ellipsis();
    } else {
      return false;
    }
    return true;
  }

  bool read_failure(const Line& line) {
    const NcclRun* last = runs_.empty() ? nullptr : &runs_.back();
    const auto failure = failure_on(line, last);
    if (!failure) return false;
    if (last != nullptr) {
      // A job that Slurm ends, or that exits with its own verdict, is reported like one that crashed.
      const bool failed_itself =
          last->wrong_values_line || std::ranges::count(last->remarks, Severity::fail, &Remark::severity) > 0;
      if (last->cancelled || (failed_itself && failure->only_reports_exit)) return true;
    }
    const bool continues = last != nullptr && (last->endings == 0 || last->failure);
    (continues ? runs_.back() : begin_run()).add_failure(*failure);
    return true;
  }

  bool read_ending(const Line& line) {
    NcclRun& run = runs_.back();
    const std::string_view text = line.text;
    const Words values = words_of(after(text, ":").value_or(""));
    if (contains(text, "Out of bounds values")) {
      if (text.ends_with("FAILED")) run.wrong_values_line = line.number;
      if (text.ends_with("OK") || text.ends_with("FAILED")) ++run.endings;
    } else if (contains(text, "Avg bus bandwidth")) {
      if (!values.empty()) run.average = to_figure(values.front());
      if (text.ends_with("FAILED")) {
        remark(Kind::slow,
               fmt::format("the average bus bandwidth is under NCCL_TESTS_MIN_BW ({})",
                           transcript_.place(line.number)),
               "run the hosts in pairs to find the slow one", Severity::fail);
      }
    } else if (contains(text, "Slingshot Network Summary")) {
      if (const auto timeouts = to_count(values.empty() ? "" : values.front()); timeouts > 0U) {
        remark(Kind::errors,
               fmt::format("the Slingshot fabric counted {} ({})", count_of(*timeouts, "network timeout"),
                           transcript_.place(line.number)),
               "look for a flapping link in the fabric manager's log for the time of this job");
      }
    } else if (contains(text, " CANCELLED AT ")) {
      run.cancelled = true;
    } else {
      return false;
    }
    return true;
  }

  // A shell's prompt or trace shows the program and the settings of the runs that follow.
  void read_command(const Line& line, const Words& words) {
    if (line.text.starts_with("# ")) return;
    if (std::string program = collective_of_program(line.text); !program.empty())
      program_ = std::move(program);
    const bool exports = std::ranges::count(words, "export") > 0;
    for (const std::string_view word : words) {
      for (const std::string_view name : {"NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"}) {
        if (!word.starts_with(name)) continue;
        const std::string setting = fmt::format("{}=1", name);
        if (word == setting) {
          settings_.emplace(setting, line.number);
          if (exports) exported_.insert(setting);
        } else {
          settings_.erase(setting);
          exported_.erase(setting);
        }
      }
    }
  }

  const Transcript& transcript_;
  std::vector<NcclRun> runs_;
  std::size_t ranks_ = 0;
  // Of the last run.
  Stage stage_ = Stage::version;
  Sweep sweep_;
  // For the next run.
  std::string program_;
  std::map<std::string, std::size_t> settings_;
  std::set<std::string> exported_;
};

}  // namespace

bool is_nccl_tests_output(std::string_view line) {
  return (line.starts_with('#') || contains(line, "  ")) && stage_of(line, words_of(line));
}

std::vector<NcclRun> find_nccl_runs(const Transcript& transcript) { return Reader{transcript}.read(); }

}  // namespace shakedown::logs
