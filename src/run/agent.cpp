#include "run/agent.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "model/serialize.hpp"
#include "run/attempt.hpp"
#include "run/launcher.hpp"
#include "run/signals.hpp"
#include "topology/binding.hpp"
#include "topology/discover.hpp"

namespace shakedown::run {
namespace {

// When a job is killed, a worker may die a moment before its rank. That must not be recorded as a crash.
constexpr Seconds grace_before_reporting_death{0.2};

}  // namespace

Json heartbeat() { return {{"type", "beat"}}; }

Agent::Agent(MpiWorld& world, const Limits& limits) : world_{world}, limits_{limits} {}

void Agent::introduce(const std::string& version, bool look_for_gpus) {
  RankReport report{.rank = world_.rank(),
                    .first_on_host = world_.first_on_host(),
                    .version = version,
                    .inherited_cpus = topology::current_cpus(),
                    .settings = nccl_settings()};
  report.granted_cpus = granted_cpus(report.inherited_cpus);
  if (world_.rank() == world_.first_on_host()) {
    report.machine = topology::discover_this_host();
    report.machine->name = world_.host_name();
    report.machine->slurm_node = slurm_node_name();
  }
  if (look_for_gpus)
    report.probe =
        probe_gpus(limits_.start_up(), report.machine ? report.machine->unseen_gpus : std::span<UnseenGpu>{});
  tell_rank_0({{"type", "hello"}, {"report", encode(report)}});
}

void Agent::tell_rank_0(const Json& message) {
  world_.send(0, Addressee::coordinator, message);
  last_said_ = clock_.now();
}

void Agent::relay(const std::string& name, Json message) {
  message["worker"] = name;
  tell_rank_0(message);
  last_activity_ = clock_.now();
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
  for (auto worker = workers_.begin(); worker != workers_.end();) {
    worker = tend(worker->first, worker->second) ? workers_.erase(worker) : std::next(worker);
  }
  if (const auto done = pair_test_ ? pair_test_->advance() : std::nullopt) {
    pair_test_.reset();
    relay(rank_itself, Json::parse(*done));
  }
  if (stop_signal() != 0 && !std::exchange(reported_stop_, true))
    tell_rank_0({{"type", "stopped"}, {"signal", stop_signal()}});
  if (clock_.now() - last_said_ > limits_.heartbeat()) tell_rank_0(heartbeat());

  static const std::string beat = dump(heartbeat());
  std::vector<Message> for_coordinator;
  for (Message& message : world_.receive()) {
    if (message.text != beat) last_activity_ = clock_.now();
    if (message.addressee == Addressee::coordinator) {
      for_coordinator.push_back(std::move(message));
    } else {
      last_heard_ = clock_.now();
      obey(Json::parse(message.text));
    }
  }
  return for_coordinator;
}

bool Agent::tend(const std::string& name, Worker& worker) {
  const auto ending = worker.process.ending();
  worker.process.channel().flush();
  while (const auto line = worker.process.channel().receive()) relay(name, Json::parse(*line));
  const Seconds now = clock_.now();
  if (ending) {
    if (!worker.ended) worker.ended = now;
    const bool expected = worker.asked_to_leave || worker.killed;
    if (!expected && (now - *worker.ended < grace_before_reporting_death || stop_signal() != 0)) return false;
    relay(name, {{"type", "gone"}, {"how", *ending}, {"signal", worker.process.signal()}});
    return true;
  }
  if (worker.killed && now - *worker.killed > Limits::exit) {
    relay(name, {{"type", "gone"}, {"how", "could not be killed"}, {"stuck", true}});
    return true;
  }
  if (worker.asked_to_leave && !worker.killed && now - *worker.asked_to_leave > Limits::exit)
    remove(name, true);
  return false;
}

void Agent::obey(const Json& order) {
  const std::string type = order["type"];
  rank_0_is_busy_ = type == "busy";
  if (type == "place") {
    placement_ = order;
    placed_ = true;
    const auto binding = decode<Binding>(order["binding"]);
    memory_numa_ = binding.memory_numa;
    tell_rank_0({{"type", "placed"}, {"cpus", topology::bind_process(binding)}});
  } else if (type == "input") {
    inputs_[order["suite"]] = order["text"];
  } else if (type == "run") {
    start_task(order["worker"], order);
  } else if (type == "go") {
    const auto worker = workers_.find(order["worker"]);
    if (worker != workers_.end()) worker->second.process.channel().send(order);
  } else if (type == "kill" || type == "retire") {
    remove(order["worker"], type == "kill");
  } else if (type == "roll_call") {
    tell_rank_0({{"type", "present"}});
  } else if (type == "dismiss") {
    dismissed_ = true;
  }
}

void Agent::start_task(const std::string& name, const Json& order) {
  if (name == rank_itself) {
    pair_test_ = std::make_unique<PairTest>(world_, decode<Test>(order["test"]), order["task"],
                                            order["peer_rank"], order["member"] == 0, memory_numa_);
    relay(name, {{"type", "started"}});
    return;
  }
  try {
    const auto [found, is_new] = workers_.try_emplace(name, name);
    Channel& channel = found->second.process.channel();
    if (is_new) channel.send(placement_.parse());
    const std::string suite = order["test"]["suite"];
    if (inputs_.contains(suite) && found->second.inputs_sent.insert(suite).second) {
      channel.send({{"type", "input"}, {"suite", suite}, {"text", inputs_[suite]}});
    }
    channel.send(order);
  } catch (const NotRun&) {
    relay(name, attempt([]() -> Measurement { throw; }));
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
    relay(name, {{"type", "gone"}, {"how", "had already ended"}});
  }
}

void Agent::serve() {
  last_heard_ = clock_.now();
  while (!dismissed_) {
    pump();
    // Rank 0 is silent while it judges, and may be waiting for its own probe before it first speaks.
    const Seconds extra = rank_0_is_busy_ ? limits_.judging() : placed_ ? Seconds{0} : 2 * limits_.start_up();
    const Seconds limit = limits_.orphaned() + extra;
    if (clock_.now() - last_heard_ < limit) continue;
    if (world_.rank() == 1) {
      fmt::print(stderr,
                 "shakedown: rank 0 has been silent for {}, so the job ends. `shakedown report DIR` shows "
                 "what was measured.\n",
                 format_time(limit));
    } else {
      usleep(500'000);  // Rank 1 speaks for all.
    }
    workers_.clear();
    world_.abort(exit_code(Verdict::incomplete));
  }
}

void Agent::retire_workers() {
  pair_test_.reset();
  for (auto& [name, worker] : workers_) worker.process.channel().hang_up();
  // Idle workers leave at once. One that is still in a task is killed when it is destroyed.
  const Seconds end = clock_.now() + Seconds{stop_signal() == 0 ? 2.0 : 0.0};
  for (auto& [name, worker] : workers_) {
    while (!worker.process.ending() && clock_.now() < end) usleep(2000);
  }
  workers_.clear();
}

}  // namespace shakedown::run
