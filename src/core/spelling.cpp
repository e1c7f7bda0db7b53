#include "core/spelling.hpp"

#include <algorithm>
#include <numeric>

#include "core/text.hpp"

namespace shakedown {

std::size_t edit_distance(std::string_view pattern, std::string_view name) {
  std::vector<std::size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : pattern) {
    const std::size_t cost = letter == '*' ? 0 : 1;
    std::size_t diagonal = row[0];
    row[0] += cost;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == name[at - 1] ? 0 : cost);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + cost, row[at - 1] + cost});
    }
  }
  return row.back();
}

std::optional<std::string> nearest_word(std::string_view typed, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(typed);
  // The start of a word stands for it. Of two that are as near, one with the same letters wins.
  const auto distance = [&](const std::string& word) {
    return std::pair{word.starts_with(wanted) ? 0 : edit_distance(word, wanted),
                     !std::ranges::is_permutation(word, wanted)};
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  // Two swapped letters are two edits.
  constexpr std::size_t most_edits = 2;
  if (wanted.empty() || nearest == known.end() || distance(*nearest).first > most_edits) return std::nullopt;
  return *nearest;
}

}  // namespace shakedown
