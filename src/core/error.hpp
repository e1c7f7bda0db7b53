#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shakedown {

inline constexpr const char* before_fix = ". Fix: ";

struct Error : std::runtime_error {
  Error(const std::string& cause, const std::string& fix) : std::runtime_error{cause + before_fix + fix} {}
};

// The two halves of an Error's message. The cause may quote a user's text, so the last "Fix:" is ours.
inline std::string cause_in(std::string_view message) {
  return std::string{message.substr(0, message.rfind(before_fix))};
}
inline std::string fix_in(std::string_view message) {
  const std::size_t joint = message.rfind(before_fix);
  if (joint == std::string_view::npos) return {};
  return std::string{message.substr(joint + std::string_view{before_fix}.size())};
}

// Bad flags or input files: exit 2, and nothing ran.
struct UsageError : Error {
  using Error::Error;
};

// A task cannot run here for a reason that is not the hardware's fault. The verdict becomes incomplete.
struct NotRun : Error {
  using Error::Error;
};

// A task has no meaning on this hardware, such as fp8 on an A100. The verdict is unaffected.
struct NotApplicable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The GPU, its driver or a link reported an error. Only this counts against the hardware as a crash.
struct HardwareFault : Error {
  using Error::Error;
};

// A task failed, but most likely because another of its members did.
struct RemoteError : Error {
  using Error::Error;
};

// Checked output was wrong.
struct WrongData : std::runtime_error {
  // `parts` ("gpu3") are the possible culprits, likeliest first. None means every part of the task.
  explicit WrongData(const std::string& evidence, std::vector<std::string> parts = {})
      : std::runtime_error{evidence}, suspects{std::move(parts)} {}
  std::vector<std::string> suspects;
};

}  // namespace shakedown
