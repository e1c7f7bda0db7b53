#include "model/route.hpp"

#include <algorithm>

#include "model/gpu_ends.hpp"
#include "model/nic_ends.hpp"

namespace shakedown {
namespace {

// A GPU without a NIC of its own stands for its way out of the host.
Component rail_end(const Inventory& inventory, const Task& task, std::size_t host) {
  const int index = task.test->gpus.front();
  const Gpu* gpu = inventory.hosts[host].find_gpu(index);
  return gpu != nullptr && gpu->nic ? part_of(host, ComponentKind::nic, *gpu->nic)
                                    : part_of(host, ComponentKind::gpu, index);
}

bool is_extra_nic(const Inventory& inventory, const Task& task, const Component& part) {
  if (part.kind != ComponentKind::nic || task.test->execution != Execution::worker_per_gpu) return false;
  const Gpu* gpu = inventory.hosts[part.host].find_gpu(task.test->gpus.front());
  return gpu != nullptr && std::ranges::count(gpu->extra_nics, part.index) > 0;
}

}  // namespace

Span span_of(const Task& task) {
  const Test& test = *task.test;
  if (task.hosts.size() > 2) return Span::many_hosts;
  if (is_between_trays(task)) return Span::gpu_pair;
  if (task.hosts.size() == 2)
    return test.gpus.size() == 1 || !test.nics.empty() ? Span::nic_pair : Span::host_pair;
  return test.elastic || test.parts.empty() || test.parts.size() > 2 ? Span::host : Span::parts;
}

Route route_of(const Inventory& inventory, const Task& task) {
  Route route{span_of(task)};
  if (route.span == Span::gpu_pair) return {route.span, gpu_ends(task)};
  if (route.span == Span::nic_pair && !task.test->nics.empty()) return {route.span, nics_of(task)};
  for (const std::size_t host : task.hosts) {
    if (route.span == Span::parts) {
      for (const std::string& part : task.test->parts) route.ends.push_back(component_of({host, part}));
    } else {
      route.ends.push_back(route.span == Span::nic_pair ? rail_end(inventory, task, host) : whole_host(host));
    }
  }
  return route;
}

bool crosses(const Inventory& inventory, const Task& task, const Component& component) {
  const Test& test = *task.test;
  if (component.kind == ComponentKind::host) return true;
  if (is_between_trays(task)) return std::ranges::count(gpu_ends(task), component) > 0;
  if (!test.nics.empty()) {
    return std::ranges::any_of(nic_ends(task), [&](const NicEnd& end) {
      return component == part_of(end.host, ComponentKind::nic, end.nic) ||
             (end.gpu && component == part_of(end.host, ComponentKind::gpu, *end.gpu));
    });
  }
  if (component.kind == ComponentKind::gpu && std::ranges::count(test.gpus, component.index) > 0) return true;
  switch (span_of(task)) {
    case Span::parts:
      return std::ranges::count(test.parts, label_of(component)) > 0;
    case Span::nic_pair:
      return rail_end(inventory, task, component.host) == component ||
             is_extra_nic(inventory, task, component);
    default:
      return component.kind != ComponentKind::gpu || test.gpus.empty();
  }
}

std::optional<int> direct_nvlinks(const PeerLink& link) { return part_number(link.kind, "nvlink"); }

std::vector<const Gpu*> gpus_in(const Task& task, const Host& host) {
  const Test& test = *task.test;
  std::vector<const Gpu*> gpus;
  if (test.gpus.empty() && test.execution == Execution::worker_per_gpu) {
    for (const Gpu& gpu : host.gpus) gpus.push_back(&gpu);
  }
  for (const int index : test.gpus) {
    if (const Gpu* gpu = host.find_gpu(index)) gpus.push_back(gpu);
  }
  return gpus;
}

}  // namespace shakedown
