#include "run/liveness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "core/text.hpp"
#include "model/lost_hosts.hpp"

namespace shakedown::run {
namespace {

using RanksByHost = std::map<std::string, std::vector<int>>;

constexpr const char* resume = "go on with `shakedown run --resume DIR`";

RanksByHost ranks_where(const std::vector<std::string>& hosts, auto predicate) {
  RanksByHost found;
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    if (predicate(rank)) found[hosts[rank]].push_back(static_cast<int>(rank));
  }
  return found;
}

std::size_t count_hosts(const std::vector<std::string>& hosts) {
  return std::set(hosts.begin(), hosts.end()).size();
}

std::string names_of(const RanksByHost& hosts) {
  std::vector<std::string> names;
  for (const auto& [host, ranks] : hosts) names.push_back(host);
  return join_some(names);
}

}  // namespace

// Ranks first speak after their probe, hence the head start.
Liveness::Liveness(std::vector<std::string> host_of_rank, const Limits& limits)
    : hosts_{std::move(host_of_rank)},
      limits_{limits},
      last_heard_(hosts_.size(), limits.start_up()),
      last_answer_(hosts_.size(), 0) {}

void Liveness::hear(const Heard& heard, Seconds now, Actions& actions) {
  const auto rank = static_cast<std::size_t>(heard.rank);
  last_heard_.at(rank) = now;
  if (const auto* present = std::get_if<Present>(&heard.report))
    last_answer_[rank] = std::max(last_answer_[rank], present->number);
  const auto* signalled = std::get_if<Signalled>(&heard.report);
  if (signalled == nullptr || stop_) return;
  stop_ = {heard.rank, signalled->signal, next_roll_call(), now + Limits::last_roll_call};
  send(actions, std::nullopt, RollCall{stop_->roll_call});
}

bool Liveness::has_answered(int rank, std::size_t roll_call) const {
  return last_answer_.at(static_cast<std::size_t>(rank)) >= roll_call;
}

std::optional<EndLaunch> Liveness::tick(Seconds now, const std::string& phase, Actions& actions) {
  if (stop_) return explain_stop(now);
  if (now - last_beat_ < limits_.heartbeat()) return std::nullopt;
  last_beat_ = now;
  send(actions, std::nullopt, Beat{});
  if (now - std::ranges::min(last_heard_) < limits_.silence()) return std::nullopt;
  return blame_silence(now, phase, actions);
}

EndLaunch Liveness::blame_silence(Seconds now, const std::string& phase, Actions& actions) const {
  // Ranks that were lost together were last heard up to a heartbeat apart.
  const RanksByHost silent =
      ranks_where(hosts_, [&](std::size_t rank) { return now - last_heard_[rank] > limits_.silence() / 2; });
  const std::string how_long = format_time(limits_.silence()) + " " + phase;
  const std::size_t hosts = count_hosts(hosts_);
  if (silent.size() > 1 && silent.size() + 1 == hosts && !silent.contains(hosts_.front())) {
    actions.emplace_back(journal::Loss{
        hosts_.front(), Kind::hang,
        fmt::format("rank 0 heard no other host for {}, so its own link is likely down", how_long),
        check_the_silent_host});
  } else if (silent.size() > 1 && 2 * silent.size() > hosts) {
    return {Finding{.message =
                        fmt::format("{} of {} hosts were silent for {}, which points at a switch or at their "
                                    "power: {}",
                                    silent.size(), hosts, how_long, names_of(silent)),
                    .fix = fmt::format("mend what they share, and {}", resume)},
            true};
  } else {
    for (const auto& [host, ranks] : silent) {
      const bool is_either =
          hosts == 2 && host != hosts_.front() && std::ranges::count(hosts_, host) == std::ssize(ranks);
      const std::string doubt =
          is_either ? fmt::format("; with two hosts, the link of {} may be down instead", hosts_.front())
                    : "";
      actions.emplace_back(journal::Loss{
          host, Kind::hang, fmt::format("rank {} was silent for {}{}", format_ranges(ranks), how_long, doubt),
          check_the_silent_host});
    }
  }
  return {Finding{.message = "the launch ended with the loss of a host",
                  .fix = fmt::format("for the other hosts' verdicts, {} without it", resume)},
          true};
}

// A launcher stops the job when a rank dies, and the signal does not say so. But a job that is being
// cancelled loses ranks as well, so this only warns. The launch scripts know the difference: see
// roll_call.hpp.
std::optional<EndLaunch> Liveness::explain_stop(Seconds now) const {
  const auto is_missing = [&](std::size_t answer) { return answer < stop_->roll_call; };
  if (now < stop_->deadline && std::ranges::any_of(last_answer_, is_missing)) return std::nullopt;
  const RanksByHost missing =
      ranks_where(hosts_, [&](std::size_t rank) { return is_missing(last_answer_[rank]); });
  Finding note{.message = fmt::format("the run was stopped by signal {} ({})", stop_->signal,
                                      strsignal(stop_->signal)),
               .fix = fmt::format("{}; in a new job, if this one reached its time limit", resume)};
  if (!missing.empty() && (missing.size() == 1 || 2 * missing.size() <= count_hosts(hosts_))) {
    note.message =
        fmt::format("the run was stopped, most likely because ranks died on {}", names_of(missing));
    note.fix =
        fmt::format("look in the kernel log there, and {}. The launch scripts do that by themselves", resume);
  }
  return EndLaunch{std::move(note)};
}

}  // namespace shakedown::run
