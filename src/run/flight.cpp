#include "run/flight.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace shakedown::run {
namespace {

using Seat = Flight::Seat;
using Seats = std::vector<const Seat*>;

template <typename Predicate>
Seats seats_where(const Flight& flight, Predicate predicate) {
  Seats found;
  for (const Seat& seat : flight.seats) {
    if (predicate(seat)) found.push_back(&seat);
  }
  return found;
}

std::vector<Suspect> parts_of(const Flight& flight, const Seats& seats) {
  std::vector<Suspect> parts;
  std::set<Suspect> seen;
  const auto add = [&](Suspect part) {
    if (seen.insert(part).second) parts.push_back(std::move(part));
  };
  for (const Seat* seat : seats) {
    const Member& member = seat->member;
    if (seat->result && !seat->result->suspects.empty()) {
      for (const Suspect& named : seat->result->suspects) add({member.host, named.part});
    } else if (!member.gpus.empty()) {
      for (const int gpu : member.gpus) add({member.host, gpu_part(gpu)});
    } else {
      add({member.host, flight.task.test->parts.empty() ? "" : flight.task.test->parts.front()});
    }
  }
  return parts;
}

std::string names_of(const std::vector<Suspect>& parts, const Inventory& inventory) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Suspect& part : parts)
    names.push_back(inventory.hosts[part.host].name + (part.part.empty() ? "" : " " + part.part));
  return join_some(names);
}

// A collective is as fast as its slowest member.
Result slowest(const Flight& flight, const std::vector<const Result*>& results) {
  const bool lower_is_better = flight.task.test->lower_is_better;
  Result result =
      **std::min_element(results.begin(), results.end(), [&](const Result* left, const Result* right) {
        return lower_is_better ? left->value > right->value : left->value < right->value;
      });
  result.reduced = !flight.left_out.empty();
  if (results.size() == 2 || result.reduced) {
    Json details = result.details.parse();
    if (results.size() == 2) details["each_side"] = {results[0]->value, results[1]->value};
    if (result.reduced) details["left_out"] = flight.left_out;
    result.details = details;
  }
  return result;
}

// Wrong data that a member has reported stands, however the task ends.
std::optional<Result> earlier_corruption(const Flight& flight) {
  const Seats wrong =
      seats_where(flight, [](const Seat& seat) { return seat.checkpoint && seat.checkpoint->fault; });
  if (wrong.empty()) return std::nullopt;
  Result result = *wrong.front()->checkpoint;
  result.suspects = parts_of(flight, wrong);
  return result;
}

// A long task's members each have a story of their own, and it is kept however the task ends.
Result with_members(const Flight& flight, Result result) {
  Json members = Json::array();
  for (const Seat& seat : flight.seats) {
    if (seat.checkpoint) members.push_back(seat.checkpoint->details.parse());
  }
  if (flight.seats.size() < 2 || members.empty()) return result;
  Json details = result.details.parse();
  details["members"] = std::move(members);
  result.details = details;
  return result;
}

}  // namespace

std::size_t Flight::count(State state) const {
  return static_cast<std::size_t>(
      std::count_if(seats.begin(), seats.end(), [&](const Seat& seat) { return seat.state == state; }));
}

bool Flight::is_doomed() const {
  bool has_wrong_data = false;
  for (const Seat& seat : seats) {
    if (!seat.result || seat.remote || seat.result->status == Status::measured) continue;
    if (seat.result->fault != Kind::corrupt) return true;
    has_wrong_data = true;
  }
  // Wrong data is mostly reported at the end, when the others have their own findings still to give.
  return has_wrong_data && count(State::ready) + count(State::arrived) > 0;
}

Result Flight::outcome(const Inventory& inventory) const {
  return with_members(*this, merge_results(inventory));
}

Result Flight::merge_results(const Inventory& inventory) const {
  const auto with_fault = [&](Kind kind, bool remote) {
    return seats_where(*this, [&](const Seat& seat) {
      return seat.result && seat.result->fault == kind && seat.remote == remote;
    });
  };
  for (const Kind kind : {Kind::corrupt, Kind::crash}) {
    const Seats failed = with_fault(kind, false);
    if (failed.empty()) continue;
    Result result = *failed.front()->result;
    const bool over_the_wire = task.test->execution == Execution::ranks;
    result.suspects =
        parts_of(*this, over_the_wire ? seats_where(*this, [](const Seat&) { return true; }) : failed);
    if (seats.size() > 1)
      result.reason = fmt::format("on {}: {}", names_of(parts_of(*this, failed), inventory), result.reason);
    if (failed.front()->checkpoint) result.details = failed.front()->checkpoint->details;
    return result;
  }
  if (const auto corrupt = earlier_corruption(*this)) return *corrupt;
  const Seats skipped = seats_where(*this, [](const Seat& seat) {
    return seat.result && !seat.result->fault && seat.result->status != Status::measured;
  });
  if (!skipped.empty()) return *skipped.front()->result;
  if (const Seats remote = with_fault(Kind::crash, true); !remote.empty()) {
    Result result = *remote.front()->result;
    result.suspects = parts_of(*this, seats_where(*this, [](const Seat&) { return true; }));
    return result;
  }
  std::vector<const Result*> results;
  results.reserve(seats.size());
  for (const Seat& seat : seats) results.push_back(&seat.result.value());
  return slowest(*this, results);
}

Result Flight::timeout(const Inventory& inventory, Seconds limit) const {
  Seats late = seats_where(
      *this, [](const Seat& seat) { return seat.state == State::starting || seat.state == State::working; });
  if (late.empty()) late = seats_where(*this, [](const Seat& seat) { return seat.state != State::done; });
  Result result{.status = Status::timed_out,
                .fault = Kind::hang,
                .reason = "no result in " + format_time(limit),
                .suspects = parts_of(*this, late)};
  if (late.size() < seats.size()) {
    result.reason += fmt::format(": {} never {}", names_of(result.suspects, inventory),
                                 count(State::done) > 0 ? "finished" : "arrived");
  }
  if (const auto corrupt = earlier_corruption(*this)) result.reason += "; before that, " + corrupt->reason;
  if (late.front()->checkpoint) result.details = late.front()->checkpoint->details;
  return with_members(*this, result);
}

Result Flight::so_far() const {
  if (const auto corrupt = earlier_corruption(*this)) return with_members(*this, *corrupt);
  std::vector<const Result*> results;
  for (const Seat& seat : seats) {
    if (seat.checkpoint) results.push_back(&*seat.checkpoint);
  }
  return with_members(*this, {.reason = "cut short; the details hold what was measured until then",
                              .details = slowest(*this, results).details});
}

}  // namespace shakedown::run
