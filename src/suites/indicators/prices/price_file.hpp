#pragma once

#include <string>
#include <vector>

#include "suites/indicators/series.hpp"

namespace shakedown::indicators {

struct PriceFile {
  std::vector<Bar> bars;  // Oldest first; at least one.
  std::vector<std::string> warnings;
};

// A pure function of the file's bytes. Throws UsageError, with the line, for a broken or ambiguous file.
// docs/indicators.md lists what it accepts.
PriceFile parse_price_file(std::string bytes);

// Reads the file once, so it may be a pipe. Errors and warnings name it.
PriceFile read_price_file(const std::string& path);

}  // namespace shakedown::indicators
