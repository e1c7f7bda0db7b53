#pragma once

#include <ostream>
#include <span>
#include <string_view>

#include "model/run.hpp"

namespace shakedown::report {

// A format is a pure function of a judged run. Each must say so when the run is simulated.
struct Format {
  std::string_view name;
  void (*write)(std::ostream& out, const Run& run, const Judgement& judgement);
};

std::span<const Format> formats();
// Throws UsageError for an unknown name.
const Format& find_format(std::string_view name);

}  // namespace shakedown::report
