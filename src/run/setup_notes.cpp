#include "run/setup_notes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"

namespace shakedown::run {
namespace {

bool names_a_setup_problem(const ActiveTask::MemberState& member) {
  return member.outcome && member.outcome->setup;
}

}  // namespace

bool has_setup_problem(const ActiveTask& active) {
  return std::ranges::any_of(active.members, names_a_setup_problem);
}

std::vector<Finding> new_setup_notes(const std::vector<ActiveTask>& step, const Run& run) {
  struct Problem {
    std::string fix;
    std::set<std::size_t> hosts;
    std::set<std::size_t> tasks;
  };
  std::map<std::string, Problem> problems;
  for (const ActiveTask& active : step) {
    for (const ActiveTask::MemberState& member : active.members) {
      if (!names_a_setup_problem(member)) continue;
      Problem& problem = problems[member.outcome->setup->cause];
      problem.fix = member.outcome->setup->fix;
      problem.hosts.insert(member.assigned.host);
      problem.tasks.insert(active.id);
    }
  }
  std::vector<Finding> notes;
  for (const auto& [cause, problem] : problems) {
    const std::string opening = cause + ", first on ";
    if (std::ranges::any_of(run.notes,
                            [&](const Finding& note) { return note.message.starts_with(opening); }))
      continue;
    std::vector<std::string> names;
    names.reserve(problem.hosts.size());
    for (const std::size_t host : problem.hosts) names.push_back(run.inventory.hosts[host].name);
    notes.push_back({.host = names.size() == 1 ? std::optional{*problem.hosts.begin()} : std::nullopt,
                     .message = opening + join_some(names),
                     .fix = problem.fix,
                     .results = {problem.tasks.begin(), problem.tasks.end()}});
  }
  return notes;
}

}  // namespace shakedown::run
