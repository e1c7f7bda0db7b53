#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "model/suite.hpp"
#include "suites/compute/accuracy.hpp"
#include "suites/compute/cores.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::suites::speedup {

// c = a x b for square matrices of side n, or c = a + b for vectors of length n, in fp32.
struct Case {
  std::string_view name;
  bool is_product;
  std::size_t n;
  bool in_quick = true;

  constexpr std::size_t count() const { return is_product ? n * n : n; }
  constexpr Bytes array_bytes() const { return count() * sizeof(float); }
};

// Each operation's sizes ascend.
inline constexpr std::array<Case, 9> all_cases{{{"matmul_128", true, 128},
                                                {"matmul_256", true, 256},
                                                {"matmul_512", true, 512},
                                                {"matmul_1024", true, 1024},
                                                {"matmul_2048", true, 2048, false},
                                                {"add_1K", false, KiB},
                                                {"add_64K", false, 64 * KiB},
                                                {"add_1M", false, MiB},
                                                {"add_16M", false, 16 * MiB, false}}};

// Always 5 warm-ups and 30 samples, short of a CPU so slow that they would take this long.
inline constexpr Sampling sampling{.warm_ups = 5, .least = 30, .most = 30, .time_cap = Seconds{20}};

// A case's arrays in host memory, with random inputs.
class HostArrays {
 public:
  // The cores must outlive this.
  HostArrays(const Case& which, compute::Cores& cores);

  const Case& which() const { return case_; }
  const topology::HostBuffer& buffer() const { return buffer_; }
  float* a() const { return buffer_.data<float>(); }
  float* b() const { return a() + case_.count(); }
  float* c() const { return b() + case_.count(); }

  // Throws WrongData unless c is right, and then poisons it.
  compute::Accuracy check() const;
  // Times the case on the cores. Each sample repeats a short operation, to outlast the clock's own cost.
  Samples time_on_cpu() const;
  std::size_t cpu_threads() const { return cpu_threads_; }

 private:
  void poison() const;

  Case case_;
  compute::Cores* cores_;
  topology::HostBuffer buffer_;
  std::size_t cpu_threads_;
};

// By the host's clock, from the call until the host has seen it end.
struct GpuTimes {
  Samples resident;
  Samples with_transfers;  // Both inputs from, and the output to, pinned host memory.
  Seconds busy;            // The kernel alone, by the GPU's clock.
  compute::Accuracy accuracy;
};

GpuTimes time_on_gpu(const HostArrays& arrays, const Gpu& gpu);

}  // namespace shakedown::suites::speedup
