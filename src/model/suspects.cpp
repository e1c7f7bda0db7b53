#include "model/suspects.hpp"

#include <algorithm>

#include "model/route.hpp"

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

}  // namespace

std::vector<Component> suspects_of(const Task& task, const Result& result) {
  const Test& test = *task.test;
  // Every member adds to a collective's data, so whoever saw it wrong is no likelier than the rest.
  const bool names_a_witness = result.fault == Kind::corrupt && result.suspects.size() == 1 &&
                               test.execution == Execution::worker_per_gpu && test.duration == Seconds{0};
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

}  // namespace shakedown
