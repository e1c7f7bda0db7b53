#include "run/agent.hpp"

#include <fmt/core.h>
#include <poll.h>

#include "core/error.hpp"
#include "run/launcher.hpp"
#include "run/resumable.hpp"
#include "run/roll.hpp"
#include "run/signals.hpp"
#include "topology/binding.hpp"
#include "topology/discover.hpp"

namespace shakedown::run {
namespace {

// When a job is killed, a worker may die a moment before its rank. That must not be recorded as a crash.
constexpr Seconds grace_before_reporting_death{0.2};

}  // namespace

Agent::Agent(MpiWorld& world, const Options& options, std::unique_ptr<GpuProbe> probe)
    : world_{world},
      limits_{options.deadline},
      looks_for_gpus_{!options.host_only},
      probe_{std::move(probe)} {}

void Agent::introduce(const RunInfo& launch) {
  RankReport report{.rank = world_.rank(),
                    .first_on_host = world_.first_on_host(),
                    .version = build_of(launch),
                    .inherited_cpus = topology::current_cpus(),
                    .settings = nccl_settings()};
  report.granted_cpus = granted_cpus(report.inherited_cpus);
  if (world_.rank() == world_.first_on_host()) {
    report.machine = topology::discover_this_host();
    report.machine->name = world_.host_name();
    read_slurm_place(*report.machine);
    if (looks_for_gpus_) xids_.open_log();
  }
  if (looks_for_gpus_) {
    if (!probe_) probe_ = std::make_unique<GpuProbe>();
    report.probe = probe_->answer(limits_.start_up(),
                                  report.machine ? report.machine->unseen_gpus : std::span<UnseenGpu>{});
  }
  tell_rank_0(Hello{std::move(report)});
}

void Agent::tell_rank_0(const Report& report) {
  world_.send(0, Addressee::coordinator, write_report(report));
  last_said_ = clock_.now();
}

void Agent::relay(std::string line) {
  world_.send(0, Addressee::coordinator, std::move(line));
  last_activity_ = last_said_ = clock_.now();
}

// MPI has no descriptor to wait on, and spinning in it disturbs the timings. So the naps grow while nothing
// happens, unless the pair test is waiting for its turn.
void Agent::sleep() {
  std::vector<pollfd> sockets;
  for (auto& [name, worker] : workers_) {
    const Channel& channel = worker.process.channel();
    if (!channel.ended()) sockets.push_back({.fd = channel.socket(), .events = POLLIN});
  }
  const Seconds nap = pair_test_
                          ? Seconds{100e-6}
                          : std::clamp((clock_.now() - last_activity_) / 4, Seconds{200e-6}, Seconds{4e-3});
  const timespec timeout{.tv_sec = 0, .tv_nsec = static_cast<long>(nap.count() * 1e9)};
  ppoll(sockets.data(), sockets.size(), &timeout, nullptr);
}

std::vector<Message> Agent::pump() {
  sleep();
  if (probe_ && probe_->has_ended()) probe_.reset();
  for (auto worker = workers_.begin(); worker != workers_.end();) {
    worker = tend(worker->first, worker->second) ? workers_.erase(worker) : std::next(worker);
  }
  if (const auto done = pair_test_ ? pair_test_->advance() : std::nullopt) {
    pair_test_.reset();
    relay(write_report(Done{rank_itself, *done}));
  }
  for (const Report& report : xids_.poll(clock_.now())) tell_rank_0(report);
  if (stop_signal() != 0 && !std::exchange(reported_stop_, true)) tell_rank_0(Signalled{stop_signal()});
  if (clock_.now() - last_said_ > limits_.heartbeat()) tell_rank_0(Beat{});

  // A beat reads the same in both directions.
  static const std::string beat = write_order(Beat{});
  std::vector<Message> for_coordinator;
  for (Message& message : world_.receive()) {
    if (message.text != beat) last_activity_ = clock_.now();
    if (message.addressee == Addressee::coordinator) {
      for_coordinator.push_back(std::move(message));
    } else {
      last_heard_ = clock_.now();
      obey(message.text);
    }
  }
  return for_coordinator;
}

bool Agent::tend(const std::string& name, Worker& worker) {
  const auto ending = worker.process.ending();
  worker.process.channel().flush();
  while (auto line = worker.process.channel().receive()) relay(std::move(*line));
  const Seconds now = clock_.now();
  if (ending) {
    if (!worker.ended) worker.ended = now;
    const bool expected = worker.asked_to_leave || worker.killed;
    if (!expected && (now - *worker.ended < grace_before_reporting_death || stop_signal() != 0)) return false;
    relay(write_report(Gone{name, *ending, worker.process.signal()}));
    return true;
  }
  if (worker.killed && now - *worker.killed > Limits::exit) {
    relay(write_report(Gone{.worker = name, .how = "could not be killed", .is_stuck = true}));
    return true;
  }
  if (worker.asked_to_leave && !worker.killed && now - *worker.asked_to_leave > Limits::exit)
    remove(name, true);
  return false;
}

void Agent::obey(const std::string& line) {
  const Order order = read_order(line);
  rank_0_is_busy_ = std::holds_alternative<Busy>(order);
  const auto take_place = [&](const Place& place) {
    placement_ = line;
    memory_numa_ = place.binding.memory_numa;
    tell_rank_0(Placed{topology::bind_process(place.binding)});
    xids_.start(place);
  };
  const auto pass_on = [&](const Go& go) {
    if (const auto worker = workers_.find(go.worker); worker != workers_.end())
      worker->second.process.channel().send(line);
  };
  std::visit(Overloaded{take_place, pass_on, [&](const Input& input) { inputs_[input.suite] = line; },
                        [&](const RunTask& task) { start_task(task, line); },
                        [&](const Remove& removal) { remove(removal.worker, removal.by_force); },
                        [&](const RollCall& call) { tell_rank_0(Present{call.number}); },
                        [&](const EndXidWatch&) { xids_.end(clock_.now()); },
                        [&](const Dismiss&) { dismissed_ = true; }, [](const auto&) {}},
             order);
}

void Agent::start_task(const RunTask& order, const std::string& line) {
  if (order.worker == rank_itself) {
    pair_test_ = std::make_unique<PairTest>(world_, order.test, order.task, order.peer_rank,
                                            order.member.index == 0, memory_numa_);
    relay(write_report(Started{order.worker}));
    return;
  }
  try {
    const auto [found, is_new] = workers_.try_emplace(order.worker, order);
    Channel& channel = found->second.process.channel();
    if (is_new) channel.send(placement_);
    const std::string& suite = order.test.suite;
    if (inputs_.contains(suite) && found->second.inputs_sent.insert(suite).second)
      channel.send(inputs_[suite]);
    channel.send(line);
  } catch (const NotRun&) {
    relay(write_report(Done{order.worker, attempt([]() -> Measurement { throw; }), order.task}));
  }
}

void Agent::remove(const std::string& name, bool by_force) {
  if (name == rank_itself) pair_test_.reset();
  const auto found = workers_.find(name);
  if (found != workers_.end()) {
    Worker& worker = found->second;
    by_force ? worker.process.kill() : worker.process.channel().hang_up();
    (by_force ? worker.killed : worker.asked_to_leave) = clock_.now();
  } else {
    relay(write_report(Gone{.worker = name, .how = "had already ended", .was_absent = true}));
  }
}

void Agent::serve() {
  last_heard_ = clock_.now();
  while (!dismissed_) {
    pump();
    // Rank 0 is silent while it judges, and may be waiting for its own probe before it first speaks.
    const Seconds extra = rank_0_is_busy_       ? limits_.judging()
                          : !placement_.empty() ? Seconds{0}
                                                : 2 * limits_.start_up();
    const Seconds limit = limits_.orphaned() + extra;
    if (clock_.now() - last_heard_ < limit) continue;
    leave_last_word(LastWord::orphaned);
    if (world_.rank() == 1 && !is_on_a_roll()) {
      fmt::print(stderr,
                 "shakedown: rank 0 has been silent for {}, so the job ends. Fix: go on without its host, by "
                 "`shakedown run --resume DIR`\n",
                 format_time(limit));
    }
    // The first abort may kill the others at once, before they have had their word.
    usleep(500'000);
    workers_.clear();
    world_.abort(exit_code(Verdict::incomplete));
  }
}

void Agent::dismiss_workers() {
  for (auto& [name, worker] : workers_) worker.process.channel().hang_up();
}

void Agent::retire_workers() {
  pair_test_.reset();
  dismiss_workers();
  // Idle workers leave at once. One that is still in a task is killed when it is destroyed.
  const Seconds end = clock_.now() + Seconds{stop_signal() == 0 ? 2.0 : 0.0};
  for (auto& [name, worker] : workers_) {
    while (!worker.process.ending() && clock_.now() < end) usleep(2000);
  }
  workers_.clear();
}

}  // namespace shakedown::run
