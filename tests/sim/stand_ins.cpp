#include "tests/sim/stand_ins.hpp"

#include <map>
#include <mutex>

namespace shakedown::sim {
namespace {

struct StandIn {
  Bytes size;
  double scale;
};

std::mutex lock;
std::map<const char*, StandIn> by_start;

}  // namespace

void set_scale(const void* buffer, Bytes size, double scale) {
  forget_scales(buffer, size);
  const std::lock_guard guard{lock};
  by_start[static_cast<const char*>(buffer)] = {size, scale};
}

void forget_scales(const void* memory, Bytes size) {
  const std::lock_guard guard{lock};
  const auto* start = static_cast<const char*>(memory);
  by_start.erase(by_start.lower_bound(start), by_start.lower_bound(start + size));
}

double scale_of(const void* memory) {
  const std::lock_guard guard{lock};
  const auto* address = static_cast<const char*>(memory);
  const auto after = by_start.upper_bound(address);
  if (after == by_start.begin()) return 1;
  const auto& [start, found] = *std::prev(after);
  return address < start + found.size ? found.scale : 1;
}

}  // namespace shakedown::sim
