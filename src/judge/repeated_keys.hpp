#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shakedown::judge {

// The first few keys that an object in this JSON has more than once, as paths: "hosts", "floors[0].min".
// A parser keeps the last value of each, and says nothing.
std::vector<std::string> find_repeated_keys(std::string_view json);

}  // namespace shakedown::judge
