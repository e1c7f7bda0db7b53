#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/evidence.hpp"
#include "model/metrics.hpp"

namespace shakedown::judge {

// The rated speed of a hop.
struct Capacity {
  double speed = 0;  // In the test's unit.
  std::string name;  // "PCIe Gen5 x16"
  bool on_nvlink = true;
  // False if a narrower hop may lie on the way, unread. A result under it then only warns.
  bool is_certain = true;
  bool is_c2c = false;
};

// What the hardware under each task should carry. That is what it is meant to be, not what it is: a GPU whose
// link came up at half its width keeps the full rating.
class Capacities {
 public:
  explicit Capacities(const Evidence& evidence);

  // The narrowest over the task's hosts. Nothing if it is unknown on any of them.
  std::optional<Capacity> of(const Task& task, const Rating& rating) const;
  // Whether a task's GPUs in each host all reach each other by NVLink.
  bool is_on_nvlink(const Task& task, const Rating& rating) const;

  // Two hosts of one class give every test the same rating and the same peers.
  int class_of(std::size_t host) const { return classes_[host]; }

 private:
  using Gpus = std::vector<const Gpu*>;

  void rate_host_links();
  void classify_hosts();
  std::optional<Capacity> on_host(std::size_t host, const Gpus& gpus, const Rating& rating) const;
  std::optional<Capacity> host_link(std::size_t host, const Gpu& gpu) const;
  std::optional<Capacity> all_host_links(std::size_t host, const Gpus& gpus) const;
  std::optional<Capacity> nvlinks(std::size_t host, const Gpus& gpus, const Rating& rating) const;
  std::optional<Capacity> between_gpus(std::size_t host, const Gpus& gpus, const Rating& rating) const;
  std::optional<Capacity> nic_share(std::size_t host, const Gpu& gpu) const;
  std::optional<Capacity> all_nics(std::size_t host, const Gpus& gpus, const Rating& rating) const;

  const Evidence& evidence_;
  const std::vector<Host>& hosts_;
  std::vector<std::map<int, Capacity>> host_links_;  // By host, then by GPU.
  std::vector<int> classes_;
};

}  // namespace shakedown::judge
