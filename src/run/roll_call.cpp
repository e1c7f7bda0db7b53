#include "run/roll_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "model/lost_hosts.hpp"

namespace shakedown::run {
namespace {

using journal::History;
using journal::is_same_host_name;
using journal::Loss;
using Losses = std::vector<Loss>;
using Names = std::vector<std::string>;

constexpr const char* check_the_log =
    "look for oom-kill, Xid and machine check lines in its kernel log; then test it again";
constexpr const char* check_the_launch =
    "check that it is up, that the launcher can reach it, and that it has this build and the run's folder";

const std::string& host_of(const RollEntry& entry) { return entry.host.empty() ? entry.machine : entry.host; }

std::map<std::string, std::vector<RollEntry>> by_host(const std::vector<RollEntry>& roll) {
  std::map<std::string, std::vector<RollEntry>> hosts;
  for (const RollEntry& entry : roll) hosts[host_of(entry)].push_back(entry);
  return hosts;
}

bool has_word(const std::vector<RollEntry>& entries, LastWord word) {
  return std::ranges::count(entries, word, &RollEntry::last_word) > 0;
}

bool has_mpi_started(const std::vector<RollEntry>& roll) {
  return std::ranges::any_of(roll, [](const RollEntry& entry) { return !entry.host.empty(); });
}

Names machines_of(const Aftermath& aftermath) {
  Names machines = aftermath.listed;
  for (const RollEntry& entry : aftermath.listed.empty() ? aftermath.roll : std::vector<RollEntry>{}) {
    if (std::ranges::count(machines, entry.machine) == 0) machines.push_back(entry.machine);
  }
  return machines;
}

bool has_answered(const Aftermath& aftermath, const std::string& machine) {
  return aftermath.answers && aftermath.answers->contains(machine);
}

std::string own_name_of(const Aftermath& aftermath, const std::string& machine) {
  return has_answered(aftermath, machine) ? aftermath.answers->at(machine) : machine;
}

// Those that signed the roll from this machine. Only a simulated machine has several.
std::set<std::string> hosts_on(const Aftermath& aftermath, const std::string& machine) {
  const std::string name = own_name_of(aftermath, machine);
  std::set<std::string> hosts;
  for (const RollEntry& entry : aftermath.roll) {
    if (is_same_host_name(entry.machine, name)) hosts.insert(host_of(entry));
  }
  return hosts;
}

bool has_a_host_left(const Aftermath& aftermath, const History& history, const std::string& machine) {
  const std::set<std::string> hosts = hosts_on(aftermath, machine);
  if (hosts.empty()) return !history.is_lost(machine) && !history.is_lost(own_name_of(aftermath, machine));
  return !std::ranges::all_of(hosts, [&](const std::string& host) { return history.is_lost(host); });
}

Losses losses_by_last_words(const std::vector<RollEntry>& roll) {
  if (roll.empty() || has_word(roll, LastWord::named_loss)) return {};
  const auto hosts = by_host(roll);
  const auto orphans = static_cast<std::size_t>(std::ranges::count_if(hosts, [&](const auto& host) {
    return host.first != host_of(roll.front()) && has_word(host.second, LastWord::orphaned);
  }));
  if (roll.front().rank == 0 && orphans > 0 && 2 * orphans + 1 >= hosts.size()) {
    return {{host_of(roll.front()), Kind::hang,
             "rank 0 fell silent, and the other hosts gave up waiting for it", check_the_silent_host}};
  }
  std::size_t usual_ranks = 0;
  for (const auto& [host, entries] : hosts) usual_ranks = std::max(usual_ranks, entries.size());
  Losses losses;
  for (const auto& [host, entries] : hosts) {
    std::vector<int> dead;
    for (const RollEntry& entry : entries) {
      if (entry.last_word == LastWord::none) dead.push_back(entry.rank);
    }
    if (!dead.empty()) {
      losses.push_back({host, Kind::crash,
                        fmt::format("rank {} died, which ended the launch", format_ranges(dead)),
                        check_the_log});
    } else if (entries.size() < usual_ranks && !has_mpi_started(roll)) {
      losses.push_back({host, Kind::missing,
                        fmt::format("only {} of its {} ranks started", entries.size(), usual_ranks),
                        check_the_launch});
    }
  }
  const bool are_few = losses.size() == 1 ? hosts.size() > 1 : 3 * losses.size() <= hosts.size();
  return are_few ? losses : Losses{};
}

// A machine may be listed by an address or an alias, which the run does not know it by.
Names hosts_behind(const Aftermath& aftermath, const History& history, const std::string& machine) {
  if (!history.is_planned || journal::find_host(history.run.inventory, machine)) return {machine};
  Names hosts;
  for (const RollEntry& entry : aftermath.roll) {
    const auto is_its_answer = [&](const auto& answer) {
      return is_same_host_name(answer.second, entry.machine);
    };
    if (std::ranges::none_of(*aftermath.answers, is_its_answer)) hosts.push_back(host_of(entry));
  }
  return hosts.empty() ? Names{machine} : hosts;
}

bool did_most_answer(const Aftermath& aftermath, const History& history) {
  const auto silent = std::ranges::count_if(machines_of(aftermath), [&](const std::string& machine) {
    return !has_answered(aftermath, machine) && has_a_host_left(aftermath, history, machine);
  });
  return static_cast<std::size_t>(silent) <= aftermath.answers->size();
}

Losses losses_by_answers(const Aftermath& aftermath, const History& history) {
  const Names machines = machines_of(aftermath);
  // A host that never signed may only lack the folder, unless the others were still waiting for it in
  // MPI_Init.
  const bool were_most_waiting =
      !has_mpi_started(aftermath.roll) && 2 * by_host(aftermath.roll).size() > machines.size();
  Losses losses;
  bool is_first_unsigned = false;
  for (const std::string& machine : machines) {
    if (!has_a_host_left(aftermath, history, machine)) continue;
    if (!has_answered(aftermath, machine)) {
      for (const std::string& host : hosts_behind(aftermath, history, machine))
        losses.push_back(never_started(host));
    } else if (were_most_waiting && hosts_on(aftermath, machine).empty()) {
      is_first_unsigned |= machine == machines.front();
      losses.push_back({own_name_of(aftermath, machine), Kind::missing, "its ranks never joined the job",
                        check_the_launch});
    }
  }
  // When a rank exits at once, mpirun can kill those on its own machine, usually the first, before they sign.
  // If that one is at fault too, the next launch shows it.
  if (is_first_unsigned && losses.size() > 1) losses.erase(losses.begin());
  return losses;
}

}  // namespace

Loss never_started(const std::string& host) {
  return {host, Kind::missing, "the launcher could not start Shakedown on it", check_the_launch};
}

Losses find_losses(const Aftermath& aftermath, const History& history) {
  // A launcher that loses a machine may kill healthy ranks without a signal. So a missing last word counts
  // only once every machine has answered.
  Losses by_words = losses_by_last_words(aftermath.roll);
  if (!aftermath.answers) {
    if (machines_of(aftermath).size() > 1)
      std::erase_if(by_words, [](const Loss& loss) { return loss.kind != Kind::hang; });
    return by_words;
  }
  if (!did_most_answer(aftermath, history)) return {};
  Losses by_answers = losses_by_answers(aftermath, history);
  if (by_answers.empty()) return by_words;
  return by_answers;
}

Names machines_left(const Aftermath& aftermath, const History& history) {
  if (aftermath.answers && !did_most_answer(aftermath, history)) return {};
  Names machines = machines_of(aftermath);
  std::erase_if(machines, [&](const std::string& machine) {
    return !has_a_host_left(aftermath, history, machine) ||
           (aftermath.answers && !has_answered(aftermath, machine));
  });
  return machines;
}

}  // namespace shakedown::run
