#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "judge/gpu_state_checks.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

// NVML's numbers.
constexpr int not_started = 1;
constexpr int completed = 3;
constexpr int status_not_supported = 3;
constexpr int healthy = 1;
constexpr int unhealthy = 2;
constexpr int limited_capacity = 3;
constexpr int first_with_fabric_state = 90;

struct Trouble {
  Outcome outcome = Outcome::pass;
  std::string message;
  std::string fix;
};

// "Completed" only says that the attempt is over.
Trouble registration_trouble(const NvlinkFabric& fabric) {
  if (fabric.state == completed && fabric.status == 0) return {};
  const std::string why = fabric.state == completed
                              ? fmt::format("failed with NVML's error {}", fabric.status)
                          : fabric.state == not_started ? "has not started"
                                                        : "has not finished";
  return {Outcome::fail, "the NVLink fabric is not ready: this GPU's registration with it " + why,
          "check that the fabric manager is running and is of the driver's version, and read its log; then "
          "reset the GPUs and run again"};
}

// Each of these has two bits, in which 1 is true and 2 is false. So a healthy mask is not zero.
std::vector<std::string> conditions_in(unsigned mask) {
  constexpr std::array conditions{"its bandwidth is degraded", "a route is being recovered",
                                  "a route is unhealthy", "it is recovering from an access that timed out"};
  std::vector<std::string> found;
  for (unsigned at = 0; at < conditions.size(); ++at) {
    if ((mask >> (2 * at) & 3U) == 1) found.emplace_back(conditions.at(at));
  }
  return found;
}

std::vector<std::string> wrong_settings_in(unsigned mask) {
  constexpr unsigned first_cause = 2;
  constexpr std::array causes{"its system GUID is wrong",  "its chassis serial number is wrong",
                              "it is in no partition",     "it has too few NVLinks",
                              "its firmware does not fit", "its location is invalid",
                              "its state is invalid"};
  std::vector<std::string> found;
  const unsigned cause = mask >> 8U & 0xfU;
  if (cause >= first_cause)
    found.emplace_back(cause - first_cause < causes.size() ? causes.at(cause - first_cause)
                                                           : "it is set up wrongly");
  if ((mask >> 12U & 3U) == 2 && found.empty()) found.emplace_back("it is in no partition");
  return found;
}

Trouble health_trouble(const NvlinkFabric& fabric) {
  std::vector<std::string> found = conditions_in(fabric.health_mask);
  const bool is_grave = !found.empty() || fabric.health_summary != healthy;
  for (std::string& wrong : wrong_settings_in(fabric.health_mask)) found.push_back(std::move(wrong));
  if (found.empty() && fabric.health_summary == unhealthy) found.emplace_back("it is unhealthy");
  if (found.empty() && fabric.health_summary == limited_capacity)
    found.emplace_back("its capacity is limited");
  if (found.empty()) return {};
  return {
      is_grave ? Outcome::fail : Outcome::warn,
      "the NVLink fabric reports of this GPU that " + join(found, ", and "),
      "read the Fabric lines of `nvidia-smi -q` and the fabric manager's log; if a reset does not clear it, "
      "have the vendor check this GPU's NVLinks and their switches"};
}

Trouble trouble_of(const NvlinkFabric& fabric) {
  Trouble trouble = registration_trouble(fabric);
  return trouble.outcome == Outcome::pass ? health_trouble(fabric) : trouble;
}

bool should_have_fabric_state(const Gpu& gpu) {
  return gpu.compute_capability >= first_with_fabric_state &&
         std::ranges::count(gpu.peers, PeerLinkKind::nvswitch, kind_of) > 0;
}

}  // namespace

void inspect_fabric_state(const GpuInspection& at) {
  const Rule rule{.name = "NVLink fabric state",
                  .source = "registered and healthy, as the driver reports it"};
  const GpuEvidence& own = at.own;
  const bool has_later = own.after && own.after->fabric;
  const std::optional<NvlinkFabric>& latest = has_later ? own.after->fabric : own.before.fabric;
  if (at.gpu.mig) return at.all.log.skip(rule, at.part, Gap::mig_slice);
  if (!latest || (latest->state == completed && latest->status == status_not_supported))
    return at.all.log.skip(rule, at.part,
                           should_have_fabric_state(at.gpu) ? Gap::unreadable : Gap::no_nvlink_fabric);
  // One GPU of a board may be given to a virtual machine with its NVLinks turned off.
  if (own.before.nvlinks_up == 0 && own.expected_nvlinks.value_or(0) == 0)
    return at.all.log.skip(rule, at.part, Gap::no_nvlinks);

  Trouble trouble = trouble_of(*latest);
  if (trouble.outcome == Outcome::pass && own.before.fabric) {
    trouble = trouble_of(*own.before.fabric);
    trouble.outcome = std::min(trouble.outcome, Outcome::warn);
    trouble.message = "when the run began, though not at its end, " + trouble.message;
  }
  at.all.log.record(rule, at.part, 0, trouble.outcome);
  if (trouble.outcome == Outcome::pass) return;
  const bool fails = trouble.outcome == Outcome::fail;
  Case& found =
      at.add(fails ? Severity::fail : Severity::warn, Kind::link_state, trouble.message, trouble.fix);
  if (has_later) found.finding.results = {own.after_task};
  if (fails) found.explains = downstream_of(Resource::peer_link);
}

}  // namespace shakedown::judge
