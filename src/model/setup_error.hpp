#pragma once

#include <string>
#include <utility>

#include "core/error.hpp"
#include "model/nccl_messages.hpp"

namespace shakedown {

// A task cannot run because of a known mistake in the cluster's set-up. The run warns once of each cause.
struct SetupError : NotRun {
  SetupError(SetupAdvice known, const std::string& evidence)
      : NotRun{known.cause + "; " + evidence, known.fix}, advice{std::move(known)} {}
  SetupAdvice advice;
};

}  // namespace shakedown
