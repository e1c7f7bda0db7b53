#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "import/importers.hpp"
#include "import/nccl_table.hpp"

namespace shakedown::logs {
namespace {

constexpr auto nowhere = std::string_view::npos;
// Below this, start-up costs decide the figure.
constexpr Bytes smallest_bandwidth_bound = 32 * MiB;
// Fewer ranks on one host may have been given any of its GPUs, joined by any kind of link.
constexpr std::size_t ranks_of_whole_host = 8;

// The order in which a run prints its opening lines. One that is out of order begins the next run.
enum class Stage { version, program, parameters, devices, header, rows };

struct Failure {
  std::size_t line = 0;
  Kind fault = Kind::crash;
  std::string message;
  std::string host;  // That reported it.
  bool is_hosts_own = false;
};

struct NcclRun {
  Stage stage = Stage::version;
  std::size_t last_line = 0;
  std::string collective;
  std::string version;
  Bytes largest_size = 0;
  std::vector<LoggedGpu> ranks;
  std::set<std::string> hosts;
  std::set<std::string> groups;
  NcclTable table;
  std::optional<Failure> failure;
  bool cancelled = false;
  bool ended = false;
  std::optional<double> average;
  std::vector<Remark> remarks;
};

std::optional<std::string_view> word_after(const Words& words, std::string_view marker) {
  const auto found = std::ranges::find(words, marker);
  return found == words.end() || found + 1 == words.end() ? std::nullopt : std::optional{found[1]};
}

std::optional<Stage> stage_of(std::string_view text, const Words& words) {
  if (NcclTable::starts_row(words)) return Stage::rows;
  if (words.size() < 3 || words[0] != "#") return std::nullopt;
  if (words[1] == "nccl-tests") return Stage::version;
  if (contains(text, "Collective test starting")) return Stage::program;
  if (words[1] == "nThread") return Stage::parameters;
  if (words[1] == "Using" && words[2] == "devices") return Stage::devices;
  return NcclTable::is_header(words) ? std::optional{Stage::header} : std::nullopt;
}

// "#  Rank  0 Group  0 Pid 154 on node1 device  0 [0000:52:00] NVIDIA H100"
void read_rank(std::string_view text, const Words& words, NcclRun& run) {
  const auto host = word_after(words, "on");
  const auto open = text.find('[');
  const auto close = text.find(']', open);
  if (!host || close == nowhere) return;
  std::string_view address = text.substr(open + 1, close - open - 1);
  if (address.starts_with("0x")) address.remove_prefix(2);
  LoggedGpu gpu{.host = std::string{*host},
                .address = std::string{address},
                .model = std::string{trim(text.substr(close + 1))}};
  for (auto other = run.ranks.rbegin(); other != run.ranks.rend() && gpu.twin == 0; ++other) {
    if (other->host == gpu.host && other->address == gpu.address) gpu.twin = other->twin + 1;
  }
  run.hosts.insert(gpu.host);
  run.ranks.push_back(std::move(gpu));
  if (const auto group = word_after(words, "Group")) run.groups.emplace(*group);
}

// A message that interrupts a row is glued to its last cell: "-1node7". Returns the cell and the host.
std::pair<std::string_view, std::string_view> unglue(std::string_view word, const NcclRun& run) {
  constexpr std::size_t widest_cell = 12;
  for (std::size_t cut = 0; cut < std::min(word.size(), widest_cell); ++cut) {
    if (run.hosts.contains(std::string{word.substr(cut)})) return {word.substr(0, cut), word.substr(cut)};
  }
  const auto cut =
      word.starts_with("N/A") ? 3 : std::min(word.find_first_not_of("-.0123456789"), word.size());
  return {word.substr(0, cut), word.substr(cut)};
}

// The piece of a row, if any, before "host:pid:tid [0] NCCL INFO ...".
Words before_debug_message(const Words& words, const NcclRun& run) {
  const auto source = std::ranges::find_if(words, [](std::string_view word) { return contains(word, ":"); });
  Words piece{words.begin(), source};
  if (source == words.end() || piece.empty()) return {};
  if (const auto cell = unglue(source->substr(0, source->find(':')), run).first; !cell.empty()) {
    piece.push_back(cell);
  }
  return piece;
}

// Errors of nccl-tests itself: "node7: Test NCCL failure common.cu:401 '...'".
std::optional<Failure> own_failure(const Line& line, const NcclRun& run) {
  for (const std::string_view marker :
       {"Test NCCL failure", "Test CUDA failure", "Test timeout", "Test failure"}) {
    const auto at = line.text.find(marker);
    if (at == nowhere) continue;
    const Words before = words_of(std::string_view{line.text}.substr(0, at));
    std::string_view host = before.size() >= 3 && before.end()[-2] == "pid" ? before.end()[-3]
                            : before.empty()                                ? ""
                                                                            : before.back();
    if (host.ends_with(':')) host.remove_suffix(1);
    if (marker == "Test failure" && !contains(line.text, ".cu")) return std::nullopt;
    if (before.size() > 3) host = unglue(host, run).second;
    return Failure{.line = line.number,
                   .fault = marker == "Test timeout" ? Kind::hang : Kind::crash,
                   .message = line.text.substr(at),
                   .host = std::string{host},
                   // NCCL's errors reach every rank, whoever caused them.
                   .is_hosts_own = marker == "Test CUDA failure"};
  }
  return std::nullopt;
}

// Errors of Cray's PALS, Slurm and Open MPI. The last two could be from any job, so they count only after a
// run.
std::optional<Failure> launcher_failure(const Line& line, bool after_run) {
  const std::string_view text = line.text;
  std::optional<std::string_view> rest = after(text, "start failed on ");
  const bool is_hosts_own = rest.has_value();
  if (!rest && after_run && contains(text, ": task")) rest = after(text, "srun: error: ");
  if (!rest && after_run && contains(text, "exited on signal")) rest = after(text, " on node ");
  if (!rest) return std::nullopt;
  return Failure{.line = line.number,
                 .message = line.text,
                 .host = std::string{rest->substr(0, rest->find_first_of(": "))},
                 .is_hosts_own = is_hosts_own};
}

class Reader {
 public:
  explicit Reader(const Transcript& transcript) : transcript_{transcript} {}

  std::vector<NcclRun> read() && {
    for (const Line& line : transcript_.lines) read_line(line);
    return std::move(runs_);
  }

 private:
  bool is_running() const { return !runs_.empty() && !runs_.back().ended && !runs_.back().failure; }

  NcclRun& begin_run() {
    NcclRun& run = runs_.emplace_back();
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
    if (std::ranges::count(remarks, message, &Remark::message) > 0) return;
    remarks.push_back(
        {.severity = severity, .kind = kind, .message = std::move(message), .fix = std::move(fix)});
  }

  void read_line(const Line& line) {
    Words words = words_of(line.text);
    if (read_failure(line)) return;
    if (contains(line.text, " NCCL INFO ") || contains(line.text, " NCCL WARN ")) {
      if (!is_running()) return;
      if (line.text.ends_with("Using network Socket") && runs_.back().hosts.size() > 1) {
        remark(Kind::setup, fmt::format("NCCL used TCP sockets between hosts ({})", transcript_.file),
               "install the fabric's NCCL plugin or RDMA libraries, then run again");
      }
      runs_.back().table.read(line.number, before_debug_message(words, runs_.back()));
    } else if (const auto stage = stage_of(line.text, words)) {
      read_stage(*stage, line, words);
    } else if (!runs_.empty() && words.size() > 2 && words[0] == "#" && words[1] == "Rank") {
      read_rank(line.text, words, runs_.back());
    } else if (runs_.empty() || !read_ending(line)) {
      if (is_running()) runs_.back().table.read(line.number, words);
      read_command(line, words);
    }
  }

  void read_stage(Stage stage, const Line& line, const Words& words) {
    // Rank 0 may print a few more lines after another rank has failed.
    const bool continues =
        !runs_.empty() && !runs_.back().ended && (stage > runs_.back().stage || stage == Stage::rows);
    NcclRun& run = continues ? runs_.back() : begin_run();
    run.stage = stage;
    run.last_line = line.number;
    if (stage == Stage::version) {
      run.version = word_after(words, "version").value_or("");
    } else if (stage == Stage::program) {
      run.collective = collective_of_program(line.text);
    } else if (stage == Stage::parameters) {
      run.largest_size = to_count(word_after(words, "maxBytes").value_or("")).value_or(0);
    } else if (stage == Stage::header) {
      run.table.read_header(words);
    } else if (stage == Stage::rows) {
      run.table.read(line.number, words);
    }
  }

  bool read_failure(const Line& line) {
    static const NcclRun no_run;
    const NcclRun& last = runs_.empty() ? no_run : runs_.back();
    auto failure = own_failure(line, last);
    if (!failure) failure = launcher_failure(line, !runs_.empty());
    if (!failure) return false;
    // One fault prints many lines, and so does a job that Slurm ends or that exits with its own verdict.
    const bool failed_itself = std::ranges::count(last.remarks, Severity::fail, &Remark::severity) > 0;
    if (last.failure || last.cancelled || failed_itself) return true;
    (is_running() ? runs_.back() : begin_run()).failure = std::move(failure);
    return true;
  }

  bool read_ending(const Line& line) {
    NcclRun& run = runs_.back();
    const std::string_view text = line.text;
    const Words values = words_of(after(text, ":").value_or(""));
    if (contains(text, "Out of bounds values")) {
      if (text.ends_with("FAILED") && !run.failure) {
        run.failure = {
            .line = line.number, .fault = Kind::corrupt, .message = "nccl-tests found wrong values"};
      }
      run.ended = run.ended || text.ends_with("OK") || text.ends_with("FAILED");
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
  std::string program_;
  std::map<std::string, std::size_t> settings_;
  std::set<std::string> exported_;
};

// What all of a run's entries share.
Entry describe(const NcclRun& run, const Transcript& transcript) {
  Entry entry{.hosts = {run.hosts.begin(), run.hosts.end()}};
  if (entry.hosts.empty())
    entry.hosts = {run.failure && !run.failure->host.empty() ? run.failure->host : transcript.host};
  const std::size_t groups = std::max<std::size_t>(run.groups.size(), 1);
  const std::size_t ranks = run.ranks.size();
  const std::string collective = run.collective.empty()
                                     ? infer_collective(run.table.rows(), ranks / groups, transcript.file)
                                     : run.collective;
  const std::string split = groups > 1 ? fmt::format("_{}groups", groups) : "";
  const std::string shape = ranks == 0 ? "" : fmt::format("_{}ranks{}", ranks, split);
  const bool spans_hosts = entry.hosts.size() > 1;
  const bool link_is_known = spans_hosts || ranks >= ranks_of_whole_host;
  entry.test = {
      .suite = "nccl-tests",
      .name = collective + shape,
      .unit = "GB/s",
      .crew = Crew::worker_per_gpu,
      // On one host this is the nccl suite's own kind, so that a platform's floors apply.
      .like = fmt::format("nccl/{}/{}/{}{}", collective,
                          spans_hosts ? fmt::format("{}hosts", entry.hosts.size()) : "in_host", ranks, split),
      .resource = spans_hosts ? Resource::network : Resource::peer_link,
      .tolerance = link_is_known ? Tolerance::link : Tolerance::advisory};
  if (!link_is_known && ranks > 0) {
    entry.test.name += "_on";
    for (const LoggedGpu& gpu : run.ranks) entry.test.name += "_" + gpu.address;
  }
  return entry;
}

Result result_of(const NcclRow& row, const NcclRun& run, const Transcript& transcript) {
  const NcclFigures& first = row.placements.front();
  double wrong = 0;
  for (const NcclFigures& figures : row.placements) wrong += figures.wrong.value_or(0);
  if (wrong > 0) {
    return transcript.failed(row.line, Kind::corrupt, fmt::format("nccl-tests found {} wrong values", wrong));
  }
  if (run.ranks.size() == 1) return transcript.not_applicable(row.line, "one rank has no bus bandwidth");
  std::string details =
      fmt::format(R"(,"type":{},"time_us":{},"algbw_gb_per_s":{},"busbw_gb_per_s":{},"checked":{})",
                  json_string(row.type), first.time_us, first.algbw, first.busbw, first.checked);
  if (row.placements.size() > 1) {
    details += fmt::format(R"(,"in_place_busbw_gb_per_s":{})", row.placements.back().busbw);
  }
  if (run.average) details += fmt::format(R"(,"average_busbw_gb_per_s":{})", *run.average);
  Result result = transcript.measured(row.line, first.busbw, details);
  result.samples_s = {static_cast<float>(first.time_us * 1e-6)};
  return result;
}

// Why the table is not all that the run should have given.
std::optional<Result> shortfall(const NcclRun& run, const Transcript& transcript, bool rows_show_corruption) {
  if (const auto& failure = run.failure) {
    if (failure->fault == Kind::corrupt && rows_show_corruption) return std::nullopt;
    const bool names_host = !failure->host.empty() && !contains(failure->message, failure->host);
    return transcript.failed(failure->line, failure->fault,
                             names_host ? failure->host + ": " + failure->message : failure->message);
  }
  if (!run.ended) {
    return transcript.not_run(run.last_line, run.cancelled ? "the job was cancelled before the run ended"
                                                           : "the log is truncated: the run did not end");
  }
  if (const auto line = run.table.damaged_line()) return transcript.not_run(*line, "a row could not be read");
  const auto moves_data = [](const NcclRow& row) { return row.size > 0; };
  if (std::ranges::none_of(run.table.rows(), moves_data))
    return transcript.not_run(run.last_line, "the table is empty");
  return std::nullopt;
}

void add_run(const NcclRun& run, const Transcript& transcript, Log& log) {
  const Entry shared = describe(run, transcript);
  const std::vector<NcclRow>& rows = run.table.rows();
  Bytes top = 0;
  bool mixed = false;
  for (const NcclRow& row : rows) {
    top = std::max(top, row.size);
    mixed = mixed || row.type != rows.front().type || row.reduction != rows.front().reduction;
  }
  const auto sized = [&](Bytes size, const std::string& variant) {
    Entry entry = shared;
    entry.test.name += variant + (size > 0 ? "_" + format_size(size) : "");
    entry.test.like += variant;
    entry.test.bytes = size;
    if (size > 0)
      entry.test.cell = {fmt::format("Bus bandwidth, {}", count_of(run.ranks.size(), "rank")),
                         format_size(size), shared.test.name + variant};
    if (size < smallest_bandwidth_bound) entry.test.tolerance = Tolerance::advisory;
    return entry;
  };

  bool corrupt = false;
  for (const NcclRow& row : rows) {
    if (row.size == 0) continue;
    Entry entry =
        sized(row.size, !mixed ? "" : "_" + row.type + (row.reduction.empty() ? "" : "_" + row.reduction));
    entry.result = result_of(row, run, transcript);
    entry.below_top_of_sweep = row.size < top || !run.ended;
    corrupt = corrupt || entry.result.fault == Kind::corrupt;
    log.entries.push_back(std::move(entry));
  }
  if (auto result = shortfall(run, transcript, corrupt)) {
    Entry entry = sized(run.largest_size > top ? run.largest_size : 0, "");
    entry.result = std::move(*result);
    entry.below_top_of_sweep = true;
    if (run.failure && run.failure->is_hosts_own) entry.culprit = run.failure->host;
    log.entries.push_back(std::move(entry));
  }

  for (Remark remark : run.remarks) {
    remark.entry = log.entries.size() - 1;
    log.remarks.push_back(std::move(remark));
  }
  log.gpus.insert(log.gpus.end(), run.ranks.begin(), run.ranks.end());
  for (const std::string& host : run.hosts) {
    if (!run.version.empty()) log.versions_by_host[host]["nccl-tests"] = run.version;
  }
}

}  // namespace

bool is_nccl_tests_output(std::string_view line) {
  return (line.starts_with('#') || contains(line, "  ")) && stage_of(line, words_of(line));
}

void read_nccl_tests(const Transcript& transcript, Log& log) {
  for (const NcclRun& run : Reader{transcript}.read()) add_run(run, transcript, log);
}

}  // namespace shakedown::logs
