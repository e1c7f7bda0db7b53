#include "plan/name_filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "plan/nvbandwidth_names.hpp"

namespace shakedown::plan {
namespace {

// Such a pattern would match nothing. One that also names a test of ours is left as it is.
void refuse_nvbandwidth_names(const std::string& pattern) {
  std::string names = lower_case(pattern);
  std::erase_if(names, [](char letter) { return letter == '^' || letter == '$'; });
  std::ranges::replace(names, ',', '|');
  std::vector<std::string> ours;
  for (const std::string_view name : split(names, '|')) {
    const auto filter = filter_for_nvbandwidth_name(name);
    if (!filter) return;
    ours.push_back(*filter);
  }
  throw UsageError{fmt::format("--filter '{}' matches no test, since it uses nvbandwidth's names", pattern),
                   fmt::format("for the nearest tests of ours, use --filter '{}'", join(ours, "|"))};
}

}  // namespace

NameFilter::NameFilter(const std::string& pattern) {
  refuse_nvbandwidth_names(pattern);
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
