#include "model/gpu_specs.hpp"

#include <algorithm>
#include <string>

#include "core/text.hpp"

namespace shakedown {
namespace {

struct Entry {
  std::string_view chip;
  std::string_view form;  // A second word that the name must have; empty for any.
  GpuSpec spec;
};

// The first that fits applies.
constexpr std::array entries{
    Entry{"a100", "sxm4", {"A100 SXM", {19.5, 19.5, 156, 312, 0, 624}, 300}},
    Entry{"a100", "", {"A100 PCIe", {19.5, 19.5, 156, 312, 0, 624}}},
    Entry{"a800", "sxm4", {"A800 SXM", {19.5, 19.5, 156, 312, 0, 624}, 200}},
    Entry{"a800", "", {"A800 PCIe", {19.5, 19.5, 156, 312, 0, 624}}},
    Entry{"h100", "pcie", {"H100 PCIe", {51, 51, 378, 756, 1513, 1513}}},
    Entry{"h100", "nvl", {"H100 NVL", {60, 60, 417, 835, 1670, 1670}}},
    Entry{"h100", "", {"H100 SXM", {67, 67, 494, 989, 1979, 1979}, 450}},
    Entry{"h800", "pcie", {"H800 PCIe", {0, 51, 378, 756, 1513, 1513}}},
    Entry{"h800", "nvl", {"H800 NVL", {0, 60, 417, 835, 1670, 1670}}},
    Entry{"h800", "", {"H800 SXM", {0, 67, 494, 989, 1979, 1979}, 200}},
    Entry{"h200", "nvl", {"H200 NVL", {60, 60, 417, 835, 1670, 1670}}},
    Entry{"h200", "", {"H200 SXM", {67, 67, 494, 989, 1979, 1979}, 450}},
    Entry{"gh200", "", {"GH200", {67, 67, 494, 989, 1979, 1979}, 0, 10}},
    Entry{"h20", "", {"H20", {0, 40, 74, 148, 296, 296}, 450}},
    Entry{"b200", "", {"B200", {37, 75, 1100, 2250, 4500, 4500}, 900}},
    Entry{"gb200", "", {"GB200", {40, 80, 1250, 2500, 5000, 5000}, 900, 5}},
    Entry{"gb300", "", {"GB300", {0, 80, 1250, 2500, 5000, 0}, 900, 5}},
    Entry{"b300", "", {"B300", {0, 75, 1100, 2250, 4500, 0}, 900}},
    Entry{"l40s", "", {"L40S", {0, 91.6, 183, 362, 733, 733}}},
};

}  // namespace

std::optional<GpuSpec> spec_of(std::string_view model) {
  std::string name = lower_case(model);
  std::replace(name.begin(), name.end(), '-', ' ');
  const std::vector<std::string_view> words = split(name, ' ');
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  for (const Entry& entry : entries) {
    if (has(entry.chip) && (entry.form.empty() || has(entry.form))) return entry.spec;
  }
  return std::nullopt;
}

}  // namespace shakedown
