#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/run.hpp"

// The spelling of each enumerator in journals and reports, in the order of its declaration.
namespace shakedown {

constexpr auto names_of(Profile) { return std::array{"quick", "full"}; }
constexpr auto names_of(Status) {
  return std::array{"measured", "failed", "timed_out", "not_run", "not_applicable"};
}
constexpr auto names_of(Execution) {
  return std::array{"one_worker", "worker_per_gpu", "ranks", "worker_per_nic", "worker_per_end"};
}
constexpr auto names_of(Resource) {
  return std::array{"none", "pcie", "hbm", "peer_link", "nic", "network", "host_memory", "compute"};
}
constexpr auto names_of(Tolerance) { return std::array{"unjudged", "advisory", "link", "compute"}; }
constexpr auto names_of(Source) { return std::array{"measured", "simulated", "imported"}; }
constexpr auto names_of(Verdict) { return std::array{"pass", "fail", "incomplete"}; }
constexpr auto names_of(Severity) { return std::array{"warn", "fail"}; }
constexpr auto names_of(ComponentKind) {
  return std::array{"host", "numa", "gpu", "nic", "rail", "path", "leaf", "spine", "cable", "nvlink_domain"};
}
constexpr auto names_of(Against) { return std::array{"floor", "rated", "peers", "derived", "exact"}; }
constexpr auto names_of(Outcome) { return std::array{"pass", "warn", "fail"}; }
constexpr auto names_of(Kind) {
  return std::array{"slow",       "corrupt",   "crash",  "hang",  "missing",
                    "link_state", "throttled", "errors", "flaky", "setup"};
}

template <typename Enum>
constexpr const char* name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
Enum from_name(std::string_view name) {
  constexpr auto names = names_of(Enum{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == name) return static_cast<Enum>(index);
  }
  throw UsageError{"'" + printable(name) + "' is unknown",
                   "use one of " + join({names.begin(), names.end()})};
}

}  // namespace shakedown
