#pragma once

#include <optional>
#include <vector>

#include "model/component.hpp"

namespace shakedown {

// How far a task's data goes. Trouble in a narrower span explains trouble in a wider one.
enum class Span {
  parts,     // One or two parts of a host.
  host,      // Too many of a host's parts to tell apart.
  gpu_pair,  // Of two hosts in one NVLink domain.
  nic_pair,
  host_pair,
  many_hosts,
};

// The components that a task's result speaks for or against, likeliest first.
struct Route {
  Span span = Span::parts;
  std::vector<Component> ends;
};

Span span_of(const Task& task);
Route route_of(const Inventory& inventory, const Task& task);

// Whether the task's data may go through this component of one of its hosts. That is more than its route's
// ends: a rail goes through a GPU as well as its NIC.
bool crosses(const Inventory& inventory, const Task& task, const Component& component);

// How many NVLinks join the two GPUs directly. Nothing if they meet through a switch, or over PCIe.
std::optional<int> direct_nvlinks(const PeerLink& link);

// The GPUs of `host` that take part in the task.
std::vector<const Gpu*> gpus_in(const Task& task, const Host& host);

}  // namespace shakedown
