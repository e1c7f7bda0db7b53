#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "import/importers.hpp"
#include "import/nccl_run.hpp"

namespace shakedown::logs {
namespace {

// Below this, start-up costs decide the figure.
constexpr Bytes smallest_bandwidth_bound = 32 * MiB;
// Fewer ranks on one host may have been given any of its GPUs, joined by any kind of link.
constexpr std::size_t ranks_of_whole_host = 8;

const SetupAdvice separate_copies{
    "each process ran nccl-tests by itself, as rank 0",
    "build nccl-tests with MPI=1, and start it with that MPI's launcher. If the runs were meant to be "
    "separate, give each its own file or label the lines, as `srun -l` does"};
const SetupAdvice one_rank{"nccl-tests ran on one GPU, so it tested no link",
                           "give it several GPUs with -g, or build it with MPI=1 to run under a launcher"};
const SetupAdvice shortened_list{"the list of ranks is shortened, so hosts that it leaves out get no verdict",
                                 "import the log as nccl-tests printed it"};
// nccl-tests' issues 190 and 356.
const SetupAdvice hypercube_misreports{
    "hypercube_perf counted wrong values, as it does on healthy hardware with 4 or more GPUs in a process",
    "check the data with all_gather_perf, or run hypercube_perf with one GPU in each process"};

bool has_wrong_values(const NcclRow& row) {
  return std::ranges::any_of(row.placements, [](const NcclFigures& figures) { return figures.wrong > 0.0; });
}

// Turns one run into entries.
class Converter {
 public:
  Converter(const NcclRun& run, const Transcript& transcript, Log& log)
      : run_{run},
        transcript_{transcript},
        log_{log},
        ranks_{run.ranks.count()},
        is_copies_{run.is_copies || (transcript.is_one_of_many_tasks && ranks_ == 1)},
        collective_{
            run.collective.empty()
                ? infer_collective(run.table.rows(), ranks_ / run.ranks.group_count(), transcript.file)
                : run.collective},
        trusts_check_{collective_ != "hypercube" ||
                      (run.gpus_per_process > 0 ? run.gpus_per_process : run.ranks.most_in_one_process()) <
                          4},
        shared_{describe()} {}

  void convert() {
    const std::vector<NcclRow>& rows = run_.table.rows();
    Bytes top = 0;
    bool mixed = false;
    for (const NcclRow& row : rows) {
      top = std::max(top, row.size);
      mixed = mixed || row.type != rows.front().type || row.reduction != rows.front().reduction;
    }
    std::optional<std::size_t> wrong_row;
    for (const NcclRow& row : rows) {
      if (row.size == 0) continue;
      Entry entry =
          sized(row.size, !mixed ? "" : "_" + row.type + (row.reduction.empty() ? "" : "_" + row.reduction));
      entry.result = result_of(row);
      entry.below_top_of_sweep = row.size < top || run_.endings == 0;
      if (has_wrong_values(row)) wrong_row = row.line;
      transcript_.add(log_, std::move(entry));
    }
    add_shortfall(top, wrong_row.has_value());

    const auto wrong_line = wrong_row ? wrong_row : run_.wrong_values_line;
    if (wrong_line && !trusts_check_) note(hypercube_misreports, transcript_.place(*wrong_line));
    if (run_.ranks.is_shortened()) note(shortened_list, transcript_.place(run_.last_line));
    if (has_one_rank() && !is_copies_) note(one_rank, transcript_.place(run_.last_line));
    for (Remark remark : run_.remarks) {
      remark.entry = log_.entries.size() - 1;
      log_.remarks.push_back(std::move(remark));
    }
    log_.gpus.insert(log_.gpus.end(), run_.ranks.gpus().begin(), run_.ranks.gpus().end());
    for (const std::string& host : run_.ranks.hosts()) {
      log_.versions_by_host[host].insert(run_.versions.begin(), run_.versions.end());
    }
  }

 private:
  bool has_one_rank() const { return ranks_ == 1 && !run_.ranks.may_go_on(); }

  std::vector<std::string> hosts() const {
    std::set<std::string> hosts = run_.ranks.hosts();
    if (hosts.empty() || run_.ranks.is_shortened()) {
      hosts.insert(run_.failed_hosts.begin(), run_.failed_hosts.end());
      if (run_.failure) hosts.insert(run_.failure->host);
      hosts.erase("");
    }
    if (hosts.empty()) return {transcript_.host};
    return {hosts.begin(), hosts.end()};
  }

  // What all of the run's entries share.
  Entry describe() const {
    Entry entry{.hosts = hosts(), .first_rank = log_.gpus.size()};
    const std::size_t groups = run_.ranks.group_count();
    const std::string split = groups > 1 ? fmt::format("_{}groups", groups) : "";
    const std::size_t host_count = std::max(run_.ranks.host_count(), entry.hosts.size());
    const bool spans_hosts = host_count > 1;
    const bool link_is_known = (spans_hosts || ranks_ >= ranks_of_whole_host) && !run_.ranks.may_go_on();
    entry.test = {
        .suite = "nccl-tests",
        .name = ranks_ == 0 ? collective_ : fmt::format("{}_{}ranks{}", collective_, ranks_, split),
        .unit = "GB/s",
        .execution = Execution::worker_per_gpu,
        // On one host this is the nccl suite's own kind, so that a platform's floors apply.
        .metric = fmt::format("nccl/{}/{}/{}{}", collective_,
                              spans_hosts ? fmt::format("{}hosts", host_count) : "in_host", ranks_, split),
        .resource = spans_hosts ? Resource::network : Resource::peer_link,
        .tolerance = link_is_known ? Tolerance::link : Tolerance::advisory};
    if (!spans_hosts && !run_.ranks.is_shortened()) entry.listed_ranks = run_.ranks.gpus().size();
    if (!spans_hosts && ranks_ > 0 && ranks_ < ranks_of_whole_host && !run_.is_copies) {
      entry.test.name += "_on";
      for (const LoggedGpu& gpu : run_.ranks.gpus()) entry.test.name += "_" + gpu.address;
    }
    return entry;
  }

  Entry sized(Bytes size, const std::string& variant) const {
    Entry entry = shared_;
    entry.test.name += variant + (size > 0 ? "_" + format_size(size) : "");
    entry.test.metric += variant;
    entry.test.bytes = size;
    if (size > 0) {
      entry.test.cell = {fmt::format("Bus bandwidth, {}", count_of(ranks_, "rank")), format_size(size),
                         shared_.test.name + variant};
    }
    if (size < smallest_bandwidth_bound) entry.test.tolerance = Tolerance::advisory;
    return entry;
  }

  Result result_of(const NcclRow& row) const {
    const NcclFigures& first = row.placements.front();
    double wrong = 0;
    for (const NcclFigures& figures : row.placements) wrong += figures.wrong.value_or(0);
    if (wrong > 0 && trusts_check_) {
      return transcript_.failed(row.line, Kind::corrupt,
                                fmt::format("nccl-tests found {} wrong values", wrong));
    }
    if (has_one_rank()) return transcript_.not_applicable(row.line, "one rank has no bus bandwidth");
    std::string details = fmt::format(
        R"(,"type":{},"time_us":{},"algbw_gb_per_s":{},"busbw_gb_per_s":{},"checked":{})",
        json_string(row.type), first.time_us, first.algbw, first.busbw, first.checked && wrong == 0);
    if (row.placements.size() > 1) {
      details += fmt::format(R"(,"in_place_busbw_gb_per_s":{})", row.placements.back().busbw);
    }
    if (run_.average) details += fmt::format(R"(,"average_busbw_gb_per_s":{})", *run_.average);
    Result result = transcript_.measured(row.line, first.busbw, details);
    result.samples_s = {static_cast<float>(first.time_us * 1e-6)};
    return result;
  }

  // One more entry, if the table is not all that the run should have given.
  void add_shortfall(Bytes top, bool rows_show_corruption) {
    Entry entry = sized(run_.largest_size > top ? run_.largest_size : 0, "");
    entry.below_top_of_sweep = true;
    const auto add = [&](Result result) {
      entry.result = std::move(result);
      transcript_.add(log_, std::move(entry));
    };
    // A wrong set-up explains errors that any rank can get, but not one that is a host's own.
    const bool may_be_setup = run_.failed_hosts.empty() && (run_.failure || run_.endings == 0);
    if (run_.wrong_values_line && trusts_check_ && !rows_show_corruption) {
      add(transcript_.failed(*run_.wrong_values_line, Kind::corrupt, "nccl-tests found wrong values"));
    } else if (is_copies_ && run_.failed_hosts.empty()) {
      add(transcript_.not_run(run_.last_line, separate_copies.cause));
      note(separate_copies, transcript_.place(run_.last_line));
    } else if (const auto& setup = run_.setup_failure; setup && may_be_setup) {
      add(transcript_.not_run(setup->line, quote(*setup)));
      note(*setup->setup, log_.entries.back().result.reason);
    } else if (const auto& failure = run_.failure) {
      entry.culprits = culprits();
      add(transcript_.failed(failure->line, failure->fault, quote(*failure)));
    } else if (auto result = gap_in_table(top)) {
      add(std::move(*result));
    }
  }

  static std::string quote(const NcclRun::Failure& failure) {
    const bool names_host = failure.host.empty() || contains(failure.message, failure.host);
    return names_host ? failure.message : failure.host + ": " + failure.message;
  }

  // An error that many hosts have singles none of them out.
  std::vector<std::string> culprits() const {
    constexpr std::size_t most_culprits = 64;
    std::vector<std::string> culprits;
    std::ranges::set_intersection(shared_.hosts, run_.failed_hosts, std::back_inserter(culprits));
    const bool is_all = culprits.size() > 1 && culprits.size() == shared_.hosts.size();
    return is_all || culprits.size() > most_culprits ? std::vector<std::string>{} : culprits;
  }

  std::optional<Result> gap_in_table(Bytes top) const {
    if (run_.endings == 0) {
      return transcript_.not_run(run_.last_line, run_.cancelled
                                                     ? "the job was cancelled before the run ended"
                                                     : "the log is truncated: the run did not end");
    }
    if (const auto line = run_.table.damaged_line())
      return transcript_.not_run(*line, "a row could not be read");
    if (top > 0) return std::nullopt;
    return run_.skipped ? transcript_.not_applicable(run_.last_line, "it needs a power of two of ranks")
                        : transcript_.not_run(run_.last_line, "the table is empty");
  }

  void note(const SetupAdvice& advice, std::string example) {
    log_.setup_problems.push_back({advice, std::move(example), log_.entries.size() - 1});
  }

  const NcclRun& run_;
  const Transcript& transcript_;
  Log& log_;
  std::size_t ranks_;
  bool is_copies_;
  std::string collective_;
  bool trusts_check_;  // Whether a count of wrong values means wrong data.
  Entry shared_;
};

}  // namespace

void read_nccl_tests(const Transcript& transcript, Log& log) {
  for (const NcclRun& run : find_nccl_runs(transcript)) Converter{run, transcript, log}.convert();
}

}  // namespace shakedown::logs
