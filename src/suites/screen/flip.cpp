#include "suites/screen/flip.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace shakedown::screen {

Flip parse_flip(const std::string& text) {
  if (text.empty()) return {};
  const std::string lowered = lower_case(text);
  const std::vector<std::string_view> fields = split(lowered, ':');
  const auto* const unit = std::find(unit_names.begin(), unit_names.end(), fields.front());
  if (fields.size() != 2 || (unit == unit_names.end() && fields[0] != "memory")) {
    throw UsageError{
        fmt::format("'{}' is neither UNIT:SM nor memory:ADDRESS", printable(text)),
        "give one such as fp32:17; the units are " + join({unit_names.begin(), unit_names.end()})};
  }
  if (unit != unit_names.end()) {
    const auto sm = to_number<int>(fields[1], 10);
    if (!sm || *sm < 0)
      throw UsageError{fmt::format("'{}' is not the number of an SM", printable(fields[1])), "count from 0"};
    return {.in_sm = {static_cast<Unit>(unit - unit_names.begin()), *sm}};
  }
  const bool is_hex = fields[1].starts_with("0x");
  const auto address = to_number<std::uint64_t>(fields[1].substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  if (!address || *address % 8 != 0) {
    throw UsageError{fmt::format("'{}' is not the address of a word", printable(fields[1])),
                     "give a multiple of 8, such as 4096 or 0x1000"};
  }
  return {.word = *address / 8};
}

}  // namespace shakedown::screen
