#pragma once

#include <map>
#include <string_view>

#include "judge/standards.hpp"
#include "model/component.hpp"

namespace shakedown::judge {

// The NICs that raw RDMA between hosts showed to be up to speed, with their cables.
class ClearedNics {
 public:
  ClearedNics(const Run& run, const Standards& standards);

  // With `with_gpudirect`, its way to GPU memory must have been tested too.
  bool contains(const Component& nic, bool with_gpudirect) const;

 private:
  void note(const Task& task, bool is_fast);

  struct Seen {
    std::map<std::string_view, bool> was_fast;  // With some partner, by the kind of traffic.
    bool used_gpu_memory = false;
  };
  std::map<Component, Seen> by_nic_;
};

}  // namespace shakedown::judge
