#pragma once

#include <string>

#include "model/run.hpp"

namespace shakedown::report {

// A section that lists every Xid, those that made no finding too. Empty if there was none.
std::string xids_html(const Run& run);

}  // namespace shakedown::report
