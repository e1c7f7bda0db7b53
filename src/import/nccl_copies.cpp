#include <algorithm>

#include "import/nccl_run.hpp"

namespace shakedown::logs {
namespace {

// Whether `earlier` was still going when `later` began, as far as one command can have printed both.
bool may_overlap(const NcclRun& earlier, const NcclRun& later) {
  const bool same_program =
      earlier.collective.empty() || later.collective.empty() || earlier.collective == later.collective;
  const bool same_size =
      earlier.largest_size == 0 || later.largest_size == 0 || earlier.largest_size == later.largest_size;
  return earlier.endings == 0 && !earlier.cancelled && same_program && same_size;
}

bool lacks_opening(const NcclRun& run, const NcclRun& previous) {
  // Older versions of nccl-tests open with fewer lines.
  const bool is_older_version = previous.endings > 0 && run.first_stage <= NcclRun::Stage::parameters;
  return previous.first_stage && run.first_stage > previous.first_stage && !is_older_version;
}

// The rows are left out: nothing says whose they are.
void absorb(NcclRun& copies, const NcclRun& fragment) {
  copies.last_line = std::max(copies.last_line, fragment.last_line);
  if (copies.collective.empty()) copies.collective = fragment.collective;
  copies.versions.insert(fragment.versions.begin(), fragment.versions.end());
  copies.largest_size = std::max(copies.largest_size, fragment.largest_size);
  copies.gpus_per_process = std::max(copies.gpus_per_process, fragment.gpus_per_process);
  copies.ranks.add(fragment.ranks);
  if (fragment.failure) copies.add_failure(*fragment.failure);
  copies.failed_hosts.insert(fragment.failed_hosts.begin(), fragment.failed_hosts.end());
  if (!copies.wrong_values_line) copies.wrong_values_line = fragment.wrong_values_line;
  copies.endings += fragment.endings;
}

// Where the fragments begin, if the last of `runs` shows that several were printing at once.
std::optional<std::size_t> first_fragment(const std::vector<NcclRun>& runs) {
  const NcclRun& last = runs.back();
  std::size_t latest_opening = runs.size() - 1;
  if (latest_opening > 0 && lacks_opening(last, runs[latest_opening - 1])) {
    --latest_opening;
  } else if (!last.ranks.repeats_a_rank() && last.endings < 2) {
    return std::nullopt;
  }
  std::size_t first = latest_opening;
  while (first > 0 && may_overlap(runs[first - 1], runs[latest_opening])) --first;
  return first < latest_opening || last.ranks.repeats_a_rank() ? std::optional{first} : std::nullopt;
}

}  // namespace

std::vector<NcclRun> join_copies(std::vector<NcclRun> runs) {
  std::vector<NcclRun> joined;
  for (NcclRun& run : runs) {
    if (!joined.empty() && joined.back().is_copies &&
        (!run.first_stage || lacks_opening(run, joined.back()))) {
      absorb(joined.back(), run);
      continue;
    }
    joined.push_back(std::move(run));
    const auto first = first_fragment(joined);
    if (!first) continue;
    for (std::size_t next = *first + 1; next < joined.size(); ++next) absorb(joined[*first], joined[next]);
    joined.resize(*first + 1);
    joined.back().is_copies = true;
    joined.back().table = {};
  }
  return joined;
}

}  // namespace shakedown::logs
