#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/units.hpp"

namespace shakedown::topology {

// Host memory on one NUMA node, in huge pages where the kernel grants them. Its pages exist on return, and
// are zero. Throws NotRun if it does not fit, or if the pages land on another node.
class HostBuffer {
 public:
  HostBuffer(Bytes size, int numa);

  template <typename T = std::byte>
  T* data() const {
    return static_cast<T*>(start_);
  }
  Bytes size() const { return size_; }
  // The nodes on which the kernel says that the pages are; empty if it will not say.
  const std::vector<int>& page_nodes() const { return page_nodes_; }

 private:
  struct Unmap {
    Bytes size;
    void operator()(void* memory) const noexcept;
  };
  std::unique_ptr<void, Unmap> mapping_;
  void* start_ = nullptr;
  Bytes size_;
  std::vector<int> page_nodes_;
};

}  // namespace shakedown::topology
