#include "plan/name_filter.hpp"

#include <fmt/core.h>

#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace shakedown::plan {

NameFilter::NameFilter(const std::string& pattern) {
  std::string extended = pattern;
  for (const auto& [perl, posix] :
       {std::pair<std::string_view, std::string_view>{"\\d", "[0-9]"}, {"(?:", "("}}) {
    for (auto at = extended.find(perl); at != std::string::npos; at = extended.find(perl, at + 1))
      extended.replace(at, perl.size(), posix);
  }
  if (const int status = regcomp(&compiled_, extended.c_str(), REG_EXTENDED | REG_NOSUB); status != 0) {
    std::array<char, 128> cause{};
    regerror(status, &compiled_, cause.data(), cause.size());
    throw UsageError{
        fmt::format("--filter '{}' is not a regular expression: {}", printable(pattern), cause.data()),
        "write one such as 'cpu_to_gpu[0-3]|latency'"};
  }
}

}  // namespace shakedown::plan
