#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/metrics.hpp"

namespace shakedown {

// What NVIDIA's datasheet gives for a model of GPU.
struct GpuSpec {
  std::string_view name;
  // Dense TFLOP/s, in the order of Arithmetic; 0 where the datasheet gives no figure that cuBLAS can reach.
  std::array<double, 6> peaks;
  // One way, for a module on a baseboard. 0 for a card, whose power limit also keeps it far from its peaks.
  double nvlink_gb_per_s = 0;
  // To its Grace CPU, which divides ten among its GPUs. 0 for a GPU on PCIe.
  int c2c_links = 0;

  bool is_card() const { return nvlink_gb_per_s == 0 && c2c_links == 0; }
  double peak(Arithmetic arithmetic) const { return peaks.at(static_cast<std::size_t>(arithmetic)); }
};

// By the name that CUDA gives the GPU. Nothing for a model that is not listed.
std::optional<GpuSpec> spec_of(std::string_view model);

}  // namespace shakedown
