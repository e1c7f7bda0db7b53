#include "model/c2c.hpp"

#include <algorithm>

#include "model/gpu_specs.hpp"
#include "model/result_readings.hpp"

namespace shakedown {

std::optional<C2cLinks> c2c_of_model(std::string_view model) {
  // As `nvidia-smi c2c -s` shows it on GH200 and GB200.
  constexpr double link_gb_per_s = 44.712;
  const std::optional<GpuSpec> spec = spec_of(model);
  if (!spec || spec->c2c_links == 0) return std::nullopt;
  return C2cLinks{spec->c2c_links, spec->c2c_links, link_gb_per_s};
}

std::optional<C2cLinks> expected_c2c(const Gpu& gpu, const GpuState& state) {
  const C2cLinks of_model = c2c_of_model(gpu.model).value_or(C2cLinks{});
  const C2cLinks listed = state.c2c.value_or(C2cLinks{});
  const int links = std::max(listed.fitted, of_model.fitted);
  if (links == 0) return std::nullopt;
  return C2cLinks{links, links, std::max(listed.gb_per_s, of_model.gb_per_s)};
}

bool has_grace(const Host& host) {
  return std::ranges::any_of(host.gpus,
                             [](const Gpu& gpu) { return expected_c2c(gpu, state_of(gpu)).has_value(); });
}

}  // namespace shakedown
