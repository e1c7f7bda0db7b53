#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown::plan {

// The --filter for our tests that are most like a test of nvbandwidth's, given by its name or the start of
// it. Nothing for any other text.
std::optional<std::string> filter_for_nvbandwidth_name(std::string_view name);

}  // namespace shakedown::plan
