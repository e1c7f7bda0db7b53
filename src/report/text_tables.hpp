#pragma once

#include <cstddef>
#include <ostream>

#include "model/run.hpp"

namespace shakedown::report {

// A host's tables, from its tests' cells. A cell that several results share shows their median.
void write_tables(std::ostream& out, const Run& run, std::size_t host);

}  // namespace shakedown::report
