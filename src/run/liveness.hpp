#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/actions.hpp"
#include "run/timing.hpp"

namespace shakedown::run {

// Keeps up the heartbeats, and ends the launch when ranks fall silent or are told to stop.
class Liveness {
 public:
  Liveness(std::vector<std::string> host_of_rank, const Limits& limits);

  void rename_hosts(std::vector<std::string> host_of_rank) { hosts_ = std::move(host_of_rank); }
  void hear(const Heard& heard, Seconds now, Actions& actions);
  // `phase` is as "during soak". Returns how the launch ends, once it must.
  std::optional<EndLaunch> tick(Seconds now, const std::string& phase, Actions& actions);
  bool is_stopping() const { return stop_.has_value(); }

  // The number for a new roll call.
  std::size_t next_roll_call() { return ++roll_calls_; }
  bool has_answered(int rank, std::size_t roll_call) const;

 private:
  struct Stop {
    int rank;
    int signal;
    std::size_t roll_call;
    Seconds deadline;
  };

  EndLaunch blame_silence(Seconds now, const std::string& phase, Actions& actions) const;
  std::optional<EndLaunch> explain_stop(Seconds now) const;

  std::vector<std::string> hosts_;
  Limits limits_;
  std::vector<Seconds> last_heard_;
  std::vector<std::size_t> last_answer_;
  Seconds last_beat_{0};
  std::size_t roll_calls_ = 0;
  std::optional<Stop> stop_;
};

}  // namespace shakedown::run
