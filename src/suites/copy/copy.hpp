#pragma once

#include <vector>

#include "model/suite.hpp"

namespace shakedown::suites {

Suite copy_suite();

namespace copy {

// A test whose samples do not agree ends after this long.
inline constexpr Seconds time_cap{0.12};
// A sample is a batch of copies. One this long evens out the gaps between kernels at the speed of GPU memory.
inline constexpr Seconds batch_time{0.005};

// The ends of a leg that are none of this worker's GPUs: host memory, and memory that another worker owns.
inline constexpr int host = -1;
inline constexpr int remote = -2;

// One buffer's way from a place to another. A test's legs all run at once.
struct Leg {
  int from;
  int to;
  int driver;  // The GPU whose SMs or copy engine do the work.
};

enum class Method { sm, dma, chase, tma };

struct Route {
  Method method = Method::dma;
  std::vector<Leg> legs;
  std::optional<int> numa;  // Of the host memory; nothing for each driver's own.
};

inline Route both_ways_to_host(const Gpu& gpu) {
  return {Method::dma, {{host, gpu.index, gpu.index}, {gpu.index, host, gpu.index}}};
}

JsonText to_params(const Route& route);
Route to_route(const JsonText& params);

Measurement measure(TaskContext& context);

}  // namespace copy
}  // namespace shakedown::suites
