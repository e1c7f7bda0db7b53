#include "run/leader.hpp"

#include <fmt/core.h>

#include <functional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "run/launcher.hpp"
#include "run/replacements.hpp"
#include "run/resumable.hpp"
#include "run/roll_call.hpp"
#include "run/schedule.hpp"

namespace shakedown::run {
namespace {

void print_error(const std::exception& error) { fmt::print(stderr, "shakedown: {}\n", error.what()); }

}  // namespace

Leader::Leader(Launch launch, Director& director) : launch_{std::move(launch)}, director_{director} {
  try {
    launch_.info.expectations = director.read_expectations();
    launch_.resumes ? reopen_journal() : start_journal();
  } catch (const std::exception& error) {
    refuse(error);
  }
}

void Leader::start_journal() {
  options_ = launch_.info.options;
  inputs_ = director_.prepare(options_, notes_);
  director_.read_fabric();
  journal_.emplace(launch_.directory, launch_.info);
  for (const std::string& host : launch_.never_started) journal_->lose(never_started(host));
  director_.save(journal_->run());
}

void Leader::reopen_journal() {
  journal_.emplace(launch_.directory);
  options_ = options_to_resume(journal_->history(), launch_.info, printable(launch_.directory.string()));
  inputs_ = director_.prepare(options_, notes_);
  if (!journal_->history().is_planned) director_.read_fabric();
}

std::optional<Options> Leader::options() const { return journal_ ? std::optional{options_} : std::nullopt; }

void Leader::refuse(const std::exception& error) {
  print_error(error);
  if (journal_ && !launch_.resumes) journal_->discard();
  journal_.reset();
}

int Leader::lead(MpiWorld& world, Agent& agent) {
  std::optional<LaunchEnded> ended;
  try {
    if (journal_) {
      CoordinatorLink link{world, agent, *journal_, Limits{options_.deadline}};
      measure(link, world, agent);
    }
  } catch (const UsageError& error) {
    refuse(error);
  } catch (const LaunchEnded& end) {
    ended = end;
  } catch (const std::exception& error) {
    try {
      journal_->interrupt({.message = fmt::format("the run ended early: {}", error.what()),
                           .fix = "remove the cause, and go on with `shakedown run --resume DIR`"});
    } catch (const Error& unwritten) {
      print_error(unwritten);
    }
  }
  const bool must_abort = ended && ended->has_silent_ranks;
  if (!must_abort) {
    world.send_to_every_agent(write_order(Dismiss{}));
    world.flush();
  }
  agent.dismiss_workers();
  const int code = journal_ ? conclude(ended.has_value()) : exit_usage;
  journal_.reset();
  agent.retire_workers();
  if (!must_abort) return code;
  leave_last_word(LastWord::named_loss);
  world.abort(code);
}

int Leader::conclude(bool was_cut_short) {
  if (journal_->is_superseded()) return exit_code(Verdict::incomplete);
  // The launch script may yet go on with the run, and prints the summary if it does not.
  const bool prints_summary = !(was_cut_short && is_on_a_roll());
  const int code = director_.conclude(journal_->final_run(), prints_summary);
  if (!journal_->run().took) journal_->mark_abort(prints_summary);
  return code;
}

void Leader::measure(CoordinatorLink& link, MpiWorld& world, Agent& agent) {
  require_all_tasks_joined(world.size(), launch_.info.command);
  agent.introduce(launch_.info);
  std::vector<RankReport> reports;
  for (Hello& hello : link.gather<Hello>()) reports.push_back(std::move(hello.report));
  Inventory discovered = director_.place(reports, notes_);
  if (journal_->history().is_planned) {
    resume_run(link, discovered);
  } else {
    begin_run(link, std::move(discovered));
  }
  for (const auto& [suite, text] : inputs_) link.send({.order = Input{suite, text}});

  journal_->set_watcher(std::bind_front(&Director::watch, &director_));
  run_schedule(link, *journal_, director_);
  // A rank with nothing to do could have been lost unnoticed.
  link.call_the_roll();
  link.without_heartbeats([&] { journal_->finish(journal_->elapsed()); });
}

void Leader::begin_run(CoordinatorLink& link, Inventory inventory) {
  if (inventory.hosts.size() + journal_->history().losses.size() < allocated_host_count()) {
    notes_.push_back({.message = fmt::format("the Slurm job has {} hosts, and this run covers {}",
                                             allocated_host_count(), inventory.hosts.size()),
                      .fix = "to test them all, submit shakedown.sbatch or launch with srun -K --mpi=pmix"});
  }
  const std::vector<Step> steps = director_.plan(inventory);
  bind_ranks(link, inventory, notes_);
  link.without_heartbeats([&] {
    journal_->set_inventory(inventory);
    for (Finding& finding : notes_) journal_->note(std::move(finding));
    for (const Step& step : steps) journal_->plan(step);
    journal_->mark_ready(0);
  });
  link.place({.inventory = std::move(inventory)});
}

void Leader::resume_run(CoordinatorLink& link, const Inventory& discovered) {
  Attendance attendance;
  Replacements replacements;
  link.without_heartbeats([&] {
    attendance = attend(journal_->history(), discovered, std::move(notes_));
    replacements = replace_collectives(journal_->run(), attendance,
                                       [&](const Inventory& left) { return director_.plan(left); });
  });
  bind_ranks(link, attendance.inventory, attendance.notes);
  link.without_heartbeats([&] {
    journal_->resume({.command = launch_.info.command,
                      .started = launch_.info.started,
                      .ranks = attendance.inventory.ranks},
                     attendance.rejoinings);
    for (Finding& finding : attendance.notes) journal_->note(std::move(finding));
    for (const Step& step : replacements.steps) journal_->plan(step);
    journal_->mark_ready(journal_->history().retest_passes);
    for (Record& record : replacements.replaced) journal_->record(record.task, std::move(record.result));
  });
  link.place(std::move(attendance));
}

void Leader::bind_ranks(CoordinatorLink& link, Inventory& inventory, std::vector<Finding>& notes) {
  for (const Rank& rank : inventory.ranks)
    link.send({rank.rank, Place{inventory.hosts[rank.host], options_, rank.binding}});
  std::vector<Placed> answers = link.gather<Placed>();
  for (Rank& rank : inventory.ranks) {
    rank.cpus = std::move(answers.at(static_cast<std::size_t>(rank.rank)).cpus);
    if (rank.cpus == rank.binding.cpus()) continue;
    notes.push_back({.host = rank.host,
                     .message = fmt::format("rank {} asked for CPUs {} and got {}", rank.rank,
                                            format_ranges(rank.binding.cpus()), format_ranges(rank.cpus)),
                     .fix = "launch with --bind-to none or --cpu-bind=none, on a whole node"});
  }
}

}  // namespace shakedown::run
