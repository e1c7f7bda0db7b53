#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown {

struct SetupAdvice {
  std::string cause;
  std::string fix;
};

// NCCL's error codes do not tell a wrong set-up from broken hardware, but its words often do. `message` is
// an error string, a warning or both. Returns nothing if hardware could be the cause.
std::optional<SetupAdvice> nccl_setup_problem(std::string_view message);

}  // namespace shakedown
