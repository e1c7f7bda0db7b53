#include <algorithm>

#include "import/cuda_messages.hpp"
#include "import/nccl_run.hpp"

namespace shakedown::logs {
namespace {

using Failure = NcclRun::Failure;

// NCCL passes CUDA's words on.
std::optional<SetupAdvice> setup_problem_of_nccl(std::string_view message) {
  auto advice = nccl_setup_problem(message);
  return advice ? advice : cuda_setup_problem(message);
}

// "node7: Test NCCL failure common.cu:401 '...'", or " .. node7 pid 12: Test failure common.cu:519".
std::optional<Failure> nccl_tests_failure(const Line& line, const std::set<std::string>& hosts) {
  if (line.text.starts_with("Invalid number of GPUs: ")) {
    return Failure{.line = line.number, .message = line.text, .setup = cuda_setup_problem(line.text)};
  }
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
    if (before.size() > 3) host = unglue(host, hosts).second;
    Failure failure{.line = line.number,
                    .fault = marker == "Test timeout" ? Kind::hang : Kind::crash,
                    .message = line.text.substr(at),
                    .host = to_name(host),
                    .only_reports_exit = marker == "Test failure"};
    // NCCL's errors reach every rank, whoever caused them. CUDA's are the host's own.
    if (marker == "Test NCCL failure") failure.setup = setup_problem_of_nccl(failure.message);
    if (marker == "Test CUDA failure") {
      failure.setup = cuda_setup_problem(failure.message);
      failure.is_hosts_own = !failure.setup;
    }
    return failure;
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
                 .host = to_name(rest->substr(0, rest->find_first_of(": "))),
                 .is_hosts_own = is_hosts_own,
                 .only_reports_exit = !is_hosts_own};
}

}  // namespace

void NcclRun::add_failure(const Failure& another) {
  if (another.is_hosts_own) failed_hosts.insert(another.host);
  if (another.setup && !setup_failure) setup_failure = another;
  if (!failure || (another.is_hosts_own && !failure->is_hosts_own)) failure = another;
}

std::optional<Failure> failure_on(const Line& line, const NcclRun* run) {
  static const std::set<std::string> no_hosts;
  auto failure = nccl_tests_failure(line, run != nullptr ? run->ranks.hosts() : no_hosts);
  return failure ? failure : launcher_failure(line, run != nullptr);
}

std::optional<Failure> setup_warning_on(const Line& line) {
  // nccl-tests repeats NCCL's last warning as "# error: ...".
  const auto warning = after(line.text, line.text.starts_with("# error: ") ? ": " : " NCCL WARN ");
  auto advice = warning ? setup_problem_of_nccl(*warning) : std::nullopt;
  if (!advice) return std::nullopt;
  return Failure{.line = line.number, .message = line.text, .setup = std::move(advice)};
}

std::pair<std::string_view, std::string_view> unglue(std::string_view word,
                                                     const std::set<std::string>& hosts) {
  constexpr std::size_t widest_cell = 12;
  for (std::size_t cut = 0; cut < std::min(word.size(), widest_cell); ++cut) {
    if (hosts.contains(std::string{word.substr(cut)})) return {word.substr(0, cut), word.substr(cut)};
  }
  const auto cut =
      word.starts_with("N/A") ? 3 : std::min(word.find_first_not_of("-.0123456789"), word.size());
  return {word.substr(0, cut), word.substr(cut)};
}

}  // namespace shakedown::logs
