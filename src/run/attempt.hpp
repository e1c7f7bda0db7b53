#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "model/nccl_messages.hpp"
#include "model/run.hpp"
#include "model/suite.hpp"

namespace shakedown::run {

// How one member's share of a task ended.
struct MemberOutcome {
  Result result;
  bool remote = false;         // Its error points at another member.
  bool killed = false;         // From outside, as for lack of memory.
  bool spoils_worker = false;  // The process is in an unknown state, and takes no more tasks.
  std::optional<SetupAdvice> setup;
};

Result to_result(const Measurement& measurement);
Result to_result(const WrongData& wrong);

// Runs one member's share of a task. No exception gets out.
MemberOutcome attempt(const std::function<Measurement()>& measure);

// For a worker that ended unasked. `how` is as "exited with status 1", and `signal` is 0 if none ended it.
MemberOutcome outcome_of_death(const std::string& how, int signal);

}  // namespace shakedown::run
