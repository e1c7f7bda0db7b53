#pragma once

#include <string>

#include "core/json_text.hpp"

namespace shakedown::cli {

inline JsonText load_expectations(const std::string& /*name*/) { return {}; }

}  // namespace shakedown::cli
