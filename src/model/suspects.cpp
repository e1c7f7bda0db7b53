#include "model/suspects.hpp"

#include <algorithm>

#include "model/gpu_ends.hpp"
#include "model/is_soak.hpp"
#include "model/nic_ends.hpp"
#include "model/route.hpp"
#include "model/typed_readings.hpp"

namespace shakedown {
namespace {

std::vector<Component> members_of(const Task& task) {
  std::vector<Component> members;
  const bool by_parts = task.hosts.size() == 1 || span_of(task) == Span::nic_pair;
  for (const std::size_t host : task.hosts) {
    if (!by_parts || task.test->parts.empty()) members.push_back(whole_host(host));
    for (std::size_t at = 0; by_parts && at < task.test->parts.size(); ++at)
      members.push_back(component_of({host, task.test->parts[at]}));
  }
  return members;
}

bool is_device(const Component& part) {
  return part.kind == ComponentKind::gpu || part.kind == ComponentKind::nic;
}

bool has_gpus_joined_by_pcie(const Task& task, const Host& host) {
  const std::vector<const Gpu*> gpus = gpus_in(task, host);
  return std::ranges::any_of(gpus, [&](const Gpu* other) {
    const PeerLink* link = gpus.front()->link_to(other->index);
    return link != nullptr && kind_of(*link) == PeerLinkKind::pcie;
  });
}

}  // namespace

std::vector<Component> suspects_of(const Task& task, const Result& result) {
  const Test& test = *task.test;
  // What goes wrong between two NICs is theirs, whatever memory they use. A GPU can only fail on its own.
  if (!test.nics.empty() && span_of(task) == Span::nic_pair && result.suspects.size() != 1)
    return nics_of(task);
  if (is_between_trays(task) && result.suspects.size() != 1) return gpu_ends(task);
  // Every member adds to a collective's data, so whoever saw it wrong is no likelier than the rest.
  const bool names_a_witness = result.fault == Kind::corrupt && result.suspects.size() == 1 &&
                               test.execution == Execution::worker_per_gpu && !is_soak(test);
  if (result.suspects.empty() || names_a_witness) return members_of(task);
  std::vector<Component> suspects;
  suspects.reserve(result.suspects.size());
  for (const Suspect& suspect : result.suspects) suspects.push_back(component_of(suspect));
  const bool spans_hosts =
      std::ranges::any_of(suspects, [&](const Component& one) { return one.host != suspects[0].host; });
  if (suspects.size() == 1 || task.hosts.size() == 1 || (spans_hosts && span_of(task) == Span::nic_pair))
    return suspects;
  for (Component& suspect : suspects) suspect = whole_host(suspect.host);
  std::ranges::sort(suspects);
  suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
  return suspects;
}

std::vector<Component> devices_accused_by(const Run& run, const Finding& finding) {
  if (finding.host && !finding.part.empty()) {
    const Component part = component_of({*finding.host, finding.part});
    return is_device(part) ? std::vector{part} : std::vector<Component>{};
  }
  if (finding.results.empty()) return {};
  const Task& task = run.tasks[finding.results.front()];
  if (task.hosts.size() == 1 && has_gpus_joined_by_pcie(task, run.inventory.hosts[task.hosts.front()]))
    return {};
  std::vector<Component> devices;
  for (const Component& suspect : suspects_of(task, run.results[finding.results.front()])) {
    // The cause may be a DIMM, so it need not be a device that is replaced.
    if (suspect.kind == ComponentKind::numa) return {};
    if (finding.host && !finding.peer && suspect.host != *finding.host) continue;
    if (is_device(suspect) && (task.hosts.size() == 1 || is_between_trays(task))) {
      devices.push_back(suspect);
      continue;
    }
    for (const Gpu* gpu : gpus_in(task, run.inventory.hosts[suspect.host])) {
      devices.push_back(part_of(suspect.host, ComponentKind::gpu, gpu->index));
      if (task.hosts.size() == 1) continue;
      for (const int nic : gpu->all_nics()) devices.push_back(part_of(suspect.host, ComponentKind::nic, nic));
    }
    for (const int nic : task.test->nics) devices.push_back(part_of(suspect.host, ComponentKind::nic, nic));
  }
  return devices;
}

}  // namespace shakedown
