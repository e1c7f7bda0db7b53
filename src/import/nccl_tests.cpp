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
  entry.test = {.suite = "nccl-tests",
                .name = collective + shape,
                .unit = "GB/s",
                .execution = Execution::worker_per_gpu,
                // On one host this is the nccl suite's own kind, so that a platform's floors apply.
                .metric = fmt::format("nccl/{}/{}/{}{}", collective,
                                      spans_hosts ? fmt::format("{}hosts", entry.hosts.size()) : "in_host",
                                      ranks, split),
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
    entry.test.metric += variant;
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
    transcript.add(log, std::move(entry));
  }
  if (auto result = shortfall(run, transcript, corrupt)) {
    Entry entry = sized(run.largest_size > top ? run.largest_size : 0, "");
    entry.result = std::move(*result);
    entry.below_top_of_sweep = true;
    if (run.failure && run.failure->is_hosts_own) entry.culprit = run.failure->host;
    transcript.add(log, std::move(entry));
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

void read_nccl_tests(const Transcript& transcript, Log& log) {
  for (const NcclRun& run : find_nccl_runs(transcript)) add_run(run, transcript, log);
}

}  // namespace shakedown::logs
