#include "run/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/serialize.hpp"

namespace shakedown::run {
namespace {

using State = Flight::State;

// After an error that points elsewhere, how long the member at fault has to show itself.
constexpr Seconds wait_for_cause{3};

}  // namespace

StepRunner::StepRunner(CoordinatorLink& link, Journal& journal, std::function<void()> on_tick)
    : link_{link}, journal_{journal}, on_tick_{std::move(on_tick)} {}

Staffing StepRunner::staff_task(const Task& task) const {
  return staff(task, inventory(), journal_.run().info.options, quarantine_);
}

void StepRunner::run(const Step& step, std::size_t first_task, const Step* next) {
  journal_.start(first_task, step.size());
  flights_.clear();
  places_.clear();
  for (std::size_t offset = 0; offset < step.size(); ++offset) {
    Staffing staffing = staff_task(step[offset]);
    if (staffing.skip) {
      journal_.record(first_task + offset,
                      {.status = staffing.skip->status, .reason = staffing.skip->reason});
      continue;
    }
    Flight& flight = flights_.emplace_back(
        Flight{.id = first_task + offset, .task = step[offset], .left_out = staffing.left_out});
    for (Member& member : staffing.members) flight.seats.push_back({.member = std::move(member)});
  }
  retire_rivals();
  launch(next);
  wait_while([&] {
    for (Flight& flight : flights_) advance(flight);
    release_ready_workers();
    return !leaving_.empty() || std::any_of(flights_.begin(), flights_.end(),
                                            [](const Flight& flight) { return !flight.settled; });
  });
}

void StepRunner::wait_while(const std::function<bool()>& busy) {
  while (busy()) {
    link_.poll([&](int rank, const Json& message) { handle(rank, message); });
    on_tick_();
  }
}

// A GPU is open in one worker at a time. That suits the exclusive compute mode, frees the memory of spare
// contexts, and makes any second process on a GPU somebody else's.
void StepRunner::retire_rivals() {
  std::set<WorkerId> needed;
  std::map<std::size_t, bool> uses_host_worker;
  for (const Flight& flight : flights_) {
    for (const Flight::Seat& seat : flight.seats) {
      needed.insert(seat.member.worker);
      if (!seat.member.gpus.empty())
        uses_host_worker[seat.member.host] |= seat.member.worker.name == host_worker;
    }
  }
  for (const auto& [worker, host] : alive_) {
    const auto on_gpus = uses_host_worker.find(host);
    if (needed.contains(worker) || on_gpus == uses_host_worker.end()) continue;
    const bool is_spare = worker.name == host_worker || worker.name.find('+') != std::string::npos;
    if (is_spare || (on_gpus->second && worker.name.starts_with("gpu"))) remove(worker, "retire");
  }
  wait_while([&] { return !leaving_.empty(); });
}

void StepRunner::launch(const Step* next) {
  std::set<std::pair<WorkerId, std::string>> needed_next;
  for (std::size_t index = 0; next != nullptr && index < next->size(); ++index) {
    const Task& task = (*next)[index];
    for (const Member& member : staff_task(task).members)
      needed_next.emplace(member.worker, task.test->suite);
  }
  std::map<std::size_t, int> seats_on_host;
  for (const Flight& flight : flights_) {
    for (const Flight::Seat& seat : flight.seats) ++seats_on_host[seat.member.host];
  }

  for (std::size_t index = 0; index < flights_.size(); ++index) {
    Flight& flight = flights_[index];
    const Test& test = *flight.task.test;
    flight.deadline = link_.now() + link_.limits().start_up();
    std::string roster;
    for (const Flight::Seat& seat : flight.seats) {
      roster += fmt::format("{}/{}/{} ", seat.member.worker.rank, seat.member.worker.name,
                            epochs_[seat.member.worker]);
    }
    Json order{
        {"type", "run"}, {"task", flight.id}, {"test", encode(test)}, {"members", flight.seats.size()}};
    order["group"] = std::to_string(std::hash<std::string>{}(roster));
    for (std::size_t seat = 0; seat < flight.seats.size(); ++seat) {
      const Member& member = flight.seats[seat].member;
      const bool keep_cache = needed_next.contains({member.worker, test.suite});
      order.update({{"worker", member.worker.name},
                    {"member", seat},
                    {"gpus", member.gpus},
                    {"binding", encode(member.binding)},
                    {"keep_cache", keep_cache},
                    {"alone", seats_on_host[member.host] == 1 && flight.seats.size() == 1}});
      if (test.execution == Execution::ranks)
        order["peer_rank"] = flight.seats.at(1 - seat).member.worker.rank;
      link_.send(member.worker.rank, order);
      if (!keep_cache) ++epochs_[member.worker];
      if (!places_.try_emplace(member.worker, Place{index, seat}).second) {
        throw std::logic_error{
            fmt::format("{} gives {} two tasks in one step", test.suite, member.worker.name)};
      }
      alive_[member.worker] = member.host;
    }
  }
}

void StepRunner::remove(const WorkerId& worker, const char* how) {
  if (alive_.contains(worker) && leaving_.insert(worker).second)
    link_.send(worker.rank, {{"type", how}, {"worker", worker.name}});
}

void StepRunner::handle(int rank, const Json& message) {
  const WorkerId worker{rank, message.value("worker", "")};
  if (message["type"] == "gone") {
    // A worker that died as it was being killed is reported twice, and the name may have a new worker by
    // then.
    if (message["how"] == "had already ended" && !leaving_.contains(worker)) return;
    if (message.contains("stuck")) {
      const std::size_t host = inventory().ranks.at(static_cast<std::size_t>(rank)).host;
      quarantine_.ban({host, ""}, "has a worker that cannot be killed");
      journal_.note(
          {.severity = Severity::fail,
           .kind = Kind::hang,
           .host = host,
           .message = fmt::format(
               "the worker for {} cannot be killed, so this host's later tasks were dropped", worker.name),
           .fix = "reboot the node, and look for Xid lines in its kernel log"});
    }
    alive_.erase(worker);
    leaving_.erase(worker);
    ++epochs_[worker];
  }
  const auto place = places_.find(worker);
  if (place == places_.end()) return;
  Flight& flight = flights_[place->second.flight];
  Flight::Seat& seat = flight.seats[place->second.seat];
  if (!flight.settled && seat.state != State::done) hear(flight, seat, message);
}

void StepRunner::hear(Flight& flight, Flight::Seat& seat, const Json& message) {
  const std::string type = message["type"];
  if (type == "started") {
    seat.state = State::working;
    if (flight.count(State::starting) == 0) flight.deadline = link_.now() + link_.limits().task;
  } else if (type == "ready") {
    seat.state = State::ready;
  } else if (type == "arrived") {
    seat.state = State::arrived;
    if (&seat == flight.seats.data()) flight.offer = message["offer"];
  } else if (type == "checkpoint") {
    const bool was_wrong = seat.checkpoint && seat.checkpoint->fault;
    seat.checkpoint = decode<Result>(message["result"]);
    if (const std::string wrong = message["wrong_data"]; !wrong.empty()) {
      seat.checkpoint = Result{.status = Status::failed,
                               .fault = Kind::corrupt,
                               .reason = wrong,
                               .details = seat.checkpoint->details};
    }
    if (was_wrong != seat.checkpoint->fault.has_value() ||
        link_.now() - flight.last_journalled >= flight.task.test->duration / 20) {
      journal_.record(flight.id, flight.so_far());
      flight.last_journalled = link_.now();
    }
    // A long task proves that it is alive by its checkpoints, so a hang need not wait for its end.
    flight.deadline = link_.now() + link_.limits().task;
  } else if (type == "done") {
    seat.state = State::done;
    seat.result = decode<Result>(message["result"]);
    seat.remote = message["remote"];
    if (seat.result->status != Status::measured) ++epochs_[seat.member.worker];
    if (seat.result->fault == Kind::crash) remove(seat.member.worker, "kill");
    if (seat.remote) flight.deadline = std::min(flight.deadline, link_.now() + wait_for_cause);
  } else if (type == "gone") {
    seat.state = State::done;
    seat.result = Result{.status = Status::failed,
                         .fault = Kind::crash,
                         .reason = "the worker " + message["how"].get<std::string>()};
  }
}

void StepRunner::advance(Flight& flight) {
  if (flight.settled) return;
  if (flight.count(State::done) == flight.seats.size() || flight.is_doomed()) {
    settle(flight, flight.outcome(inventory()));
  } else if (flight.count(State::arrived) == flight.seats.size()) {
    for (Flight::Seat& seat : flight.seats) {
      link_.send(seat.member.worker.rank,
                 {{"type", "go"}, {"worker", seat.member.worker.name}, {"offer", flight.offer}});
      seat.state = State::working;
    }
  } else if (link_.now() > flight.deadline && flight.count(State::ready) < flight.seats.size()) {
    const auto any_seat = [&](auto predicate) {
      return std::any_of(flight.seats.begin(), flight.seats.end(), predicate);
    };
    if (any_seat([&](const Flight::Seat& seat) { return link_.is_fading(seat.member.worker.rank); })) return;
    // Those who were left waiting by a member's fault are not to blame.
    const bool had_error =
        any_seat([](const Flight::Seat& seat) { return seat.result && seat.result->fault; });
    settle(flight,
           had_error ? flight.outcome(inventory()) : flight.timeout(inventory(), link_.limits().task));
  }
}

void StepRunner::release_ready_workers() {
  const auto is_ready = [](const Flight& flight) {
    return !flight.settled && flight.count(State::ready) == flight.seats.size();
  };
  if (!std::all_of(flights_.begin(), flights_.end(),
                   [&](const Flight& flight) { return flight.settled || is_ready(flight); }))
    return;
  for (Flight& flight : flights_) {
    if (!is_ready(flight)) continue;
    flight.deadline = link_.now() + link_.limits().task;
    for (Flight::Seat& seat : flight.seats) {
      link_.send(seat.member.worker.rank, {{"type", "go"}, {"worker", seat.member.worker.name}});
      seat.state = State::working;
    }
  }
}

void StepRunner::settle(Flight& flight, Result result) {
  flight.settled = true;
  for (const Flight::Seat& seat : flight.seats) {
    if (seat.state != State::done) remove(seat.member.worker, "kill");
  }
  quarantine_.learn(flight.task, result);
  journal_.record(flight.id, std::move(result));
}

}  // namespace shakedown::run
