#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "journal/history.hpp"
#include "run/messages.hpp"

// What goes into the coordinator, and what comes out.
namespace shakedown::run {

struct Heard {
  int rank = 0;
  Report report;
};
// Time has passed.
struct Tick {};
using Event = std::variant<Heard, Tick>;

struct Send {
  std::optional<int> rank;  // Nothing for all.
  Order order;
};
struct Record {
  std::size_t task = 0;
  Result result;
  bool only_if_news = false;  // For a checkpoint between those that are due.
};
struct Note {
  Finding finding;
};
// The launch cannot go on.
struct EndLaunch {
  Finding note;
  bool has_silent_ranks = false;  // MPI then cannot be ended in order.
};
using Action = std::variant<Send, Record, Note, journal::Loss, EndLaunch>;
using Actions = std::vector<Action>;

void send(Actions& actions, std::optional<int> rank, Order order);

}  // namespace shakedown::run
