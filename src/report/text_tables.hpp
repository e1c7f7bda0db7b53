#pragma once

#include <optional>
#include <ostream>

#include "model/run.hpp"

namespace shakedown::report {

// Each suite's tables, from its tests' cells. A cell that several results share shows their median.
void write_tables(std::ostream& out, const Run& run, std::optional<std::size_t> only_host);

}  // namespace shakedown::report
