#include "run/job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/serialize.hpp"
#include "run/launcher.hpp"
#include "run/mpi_setup.hpp"
#include "run/schedule.hpp"
#include "run/signals.hpp"

namespace shakedown::run {
namespace {

using Clock = std::chrono::steady_clock;

std::string version_of(const RunInfo& info) {
  return info.versions.at("shakedown") + " " + info.versions.at("commit");
}

void print_error(const std::exception& error) { fmt::print(stderr, "shakedown: {}\n", error.what()); }

// A finding for each host with silent ranks. When every other host is silent, rank 0's own was cut off.
std::vector<Finding> blame_silence(const std::vector<int>& silent, const Run& run, Seconds limit) {
  std::string phase = "between tasks";
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (run.results[task].reason == journal::in_flight) phase = "during " + run.tasks[task].test->name;
  }
  Finding finding{.severity = Severity::fail,
                  .kind = Kind::hang,
                  .fix = "check that the host is up and reachable, then run again"};
  if (run.inventory.hosts.empty()) {
    finding.message = fmt::format("rank {} fell silent during start-up", format_ranges(silent));
    return {finding};
  }
  std::map<std::size_t, std::vector<int>> by_host;
  for (const int rank : silent)
    by_host[run.inventory.ranks.at(static_cast<std::size_t>(rank)).host].push_back(rank);
  if (by_host.size() > 1 && by_host.size() + 1 == run.inventory.hosts.size() && !by_host.contains(0)) {
    finding.host = 0;
    finding.message = fmt::format("rank 0 heard no other host for {} {}, so its own link is likely down",
                                  format_time(limit), phase);
    return {finding};
  }
  std::vector<Finding> findings;
  for (const auto& [host, ranks] : by_host) {
    finding.host = host;
    finding.message = fmt::format("rank {} was silent for {} {}, so the run was ended", format_ranges(ranks),
                                  format_time(limit), phase);
    findings.push_back(finding);
  }
  return findings;
}

// Rank 0's part, from claiming the directory to the verdict.
class Leader {
 public:
  Leader(RunInfo info, const std::filesystem::path& directory, Director& director) : director_{director} {
    // Before MPI starts, so that a job that dies at once still leaves an incomplete report.
    try {
      inputs_ = director.prepare(info, notes_);
      journal_.emplace(directory, std::move(info));
      director.save(journal_->run());
    } catch (const std::exception& error) {
      refuse(error);
    }
  }

  int lead(MpiWorld& world, Agent& agent, const Limits& limits) {
    CoordinatorLink link{world, agent, limits};
    bool lost_ranks = false;
    try {
      if (journal_) measure(link, agent);
    } catch (const UsageError& error) {
      refuse(error);
    } catch (const Stopped& stopped) {
      note({.message = fmt::format("the run was stopped: {}", stopped.what()),
            .fix = "run again, with a longer time limit if that was the cause"});
    } catch (const RanksSilent& silent) {
      for (Finding& finding : blame_silence(silent.ranks, journal_->run(), limits.silence()))
        note(std::move(finding));
      lost_ranks = true;
    } catch (const std::exception& error) {
      note({.message = fmt::format("the run ended early: {}", error.what()),
            .fix = "remove the cause and run again"});
    }
    if (!lost_ranks) {
      link.broadcast({{"type", "dismiss"}});
      world.flush();
    }
    const int code = journal_ ? director_.conclude(journal_->run()) : exit_usage;
    if (journal_ && !journal_->run().took) journal_->mark_abort();
    journal_.reset();
    agent.retire_workers();
    if (lost_ranks) world.abort(code);
    return code;
  }

 private:
  void refuse(const std::exception& error) {
    print_error(error);
    if (journal_) journal_->discard();
    journal_.reset();
  }

  void note(Finding finding) {
    try {
      journal_->note(std::move(finding));
    } catch (const Error& error) {
      print_error(error);
    }
  }

  void measure(CoordinatorLink& link, Agent& agent) {
    const RunInfo& info = journal_->run().info;
    require_all_tasks_joined(link.size(), info.command);
    agent.introduce(version_of(info), !info.options.host_only);
    std::vector<RankReport> reports(static_cast<std::size_t>(link.size()));
    link.gather("hello", [&](int rank, const Json& message) {
      reports.at(static_cast<std::size_t>(rank)) = decode<RankReport>(message["report"]);
    });
    Inventory inventory = director_.place(reports, notes_);
    if (inventory.hosts.size() < allocated_host_count()) {
      notes_.push_back(
          {.message = fmt::format("the Slurm job has {} hosts, and this run covers {}",
                                  allocated_host_count(), inventory.hosts.size()),
           .fix = "to test them all, submit shakedown.sbatch or launch with srun -K --mpi=pmix"});
    }
    const std::vector<Step> steps = director_.plan(inventory);
    bind_ranks(link, inventory);
    for (const auto& [suite, text] : inputs_)
      link.broadcast({{"type", "input"}, {"suite", suite}, {"text", text}});
    journal_->set_inventory(std::move(inventory));
    for (Finding& finding : notes_) journal_->note(std::move(finding));

    run_schedule(steps, link, *journal_, director_);
    // A rank with nothing to do could have been lost unnoticed.
    link.broadcast({{"type", "roll_call"}});
    link.gather("present", [](int, const Json&) {});
    link.without_heartbeats([&] { journal_->finish(Clock::now() - start_); });
  }

  void bind_ranks(CoordinatorLink& link, Inventory& inventory) {
    for (const Rank& rank : inventory.ranks) {
      link.send(rank.rank, {{"type", "place"},
                            {"host", encode(inventory.hosts[rank.host])},
                            {"options", encode(journal_->run().info.options)},
                            {"binding", encode(rank.binding)}});
    }
    link.gather("placed", [&](int number, const Json& message) {
      Rank& rank = inventory.ranks.at(static_cast<std::size_t>(number));
      rank.cpus = message["cpus"].get<Cpus>();
      if (rank.cpus == rank.binding.cpus()) return;
      notes_.push_back({.host = rank.host,
                        .message = fmt::format("rank {} asked for CPUs {} and got {}", number,
                                               format_ranges(rank.binding.cpus()), format_ranges(rank.cpus)),
                        .fix = "launch with --bind-to none or --cpu-bind=none, on a whole node"});
    });
  }

  Director& director_;
  Clock::time_point start_ = Clock::now();
  std::map<std::string, std::string> inputs_;
  std::vector<Finding> notes_;
  std::optional<journal::Journal> journal_;
};

}  // namespace

int run_job(const RunInfo& info, const std::filesystem::path& directory, Director& director) {
  if (!can_join_a_job()) require_all_tasks_joined(1, info.command);
  raise_soft_limits();
  catch_stop_signals();
  const Limits limits{info.options.deadline};
  std::optional<Leader> leader;
  if (!can_join_a_job() || rank_from_environment() == 0) leader.emplace(info, directory, director);

  MpiWorld world{limits};
  Agent agent{world, limits};
  int code = 0;
  if (leader) {
    code = leader->lead(world, agent, limits);
  } else {
    // Under another MPI's launcher this rank is alone, and would wait for a rank 0 that it cannot hear.
    require_all_tasks_joined(world.size(), info.command);
    agent.introduce(version_of(info), !info.options.host_only);
    agent.serve();
    agent.retire_workers();
  }
  // The others wait here while rank 0 writes the report.
  world.finalize(leader ? Seconds{stop_signal() == 0 ? 10.0 : 2.0} : limits.judging(),
                 leader ? code : exit_code(Verdict::incomplete));
  return code;
}

}  // namespace shakedown::run
