#pragma once

#include <optional>
#include <string_view>

#include "model/nccl_messages.hpp"

namespace shakedown::logs {

// For an error of CUDA's, as a benchmark quotes it. Returns nothing if hardware is the likely cause.
std::optional<SetupAdvice> cuda_setup_problem(std::string_view message);

}  // namespace shakedown::logs
