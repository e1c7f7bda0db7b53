#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "import/fabric_file.hpp"
#include "import/words.hpp"

// Slurm's lists of names: "tux[0-3,12],rack[1-2]n[019-020]".
namespace shakedown::logs {

using Names = std::vector<std::string>;

// "019-020,7". Numbers keep the width of a range's first.
inline std::optional<Names> expand_numbers(std::string_view ranges, std::size_t most) {
  Names numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::string_view from = range.substr(0, range.find('-'));
    const auto first = to_count(from);
    const auto last = to_count(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first || *last - *first >= most - numbers.size() ||
        from.size() > longest_fabric_name)
      return std::nullopt;
    for (std::size_t step = 0; step <= *last - *first; ++step)
      numbers.push_back(fmt::format("{:0{}}", *first + step, from.size()));
  }
  return numbers;
}

// Nothing if it is malformed, or has more than `most` names or one that is too long.
inline std::optional<Names> expand_host_list(std::string_view list, std::size_t most) {
  Names names;
  Names growing{""};
  while (true) {
    if (list.empty() || list.starts_with(',')) {
      if (!growing.front().empty()) names.insert(names.end(), growing.begin(), growing.end());
      if (list.empty()) return names;
      growing = {""};
      list.remove_prefix(1);
      continue;
    }
    const bool is_range = list.starts_with('[');
    const std::size_t end = is_range ? list.find(']') : std::min(list.find_first_of("[],"), list.size());
    if (end == nowhere || end == 0) return std::nullopt;
    const std::optional<Names> endings =
        is_range ? expand_numbers(list.substr(1, end - 1), most) : Names{std::string{list.substr(0, end)}};
    list.remove_prefix(is_range ? end + 1 : end);
    if (!endings || names.size() + growing.size() * endings->size() > most) return std::nullopt;
    Names grown;
    for (const std::string& start : growing) {
      for (const std::string& ending : *endings) {
        if (start.size() + ending.size() > longest_fabric_name) return std::nullopt;
        grown.push_back(start + ending);
      }
    }
    growing = std::move(grown);
  }
}

}  // namespace shakedown::logs
