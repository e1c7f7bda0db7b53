#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"
#include "core/text.hpp"
#include "import/limits.hpp"

// Taking a log's lines apart.
namespace shakedown::logs {

inline constexpr auto nowhere = std::string_view::npos;

using Words = std::vector<std::string_view>;

inline Words words_of(std::string_view text) {
  Words words;
  for (auto first = text.find_first_not_of(" \t"); first != nowhere;) {
    const auto end = text.find_first_of(" \t", first);
    words.push_back(text.substr(first, end - first));
    first = text.find_first_not_of(" \t", end);
  }
  return words;
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != nowhere; }

// What follows the first `marker`, trimmed; nothing without one.
inline std::optional<std::string_view> after(std::string_view text, std::string_view marker) {
  const auto at = text.find(marker);
  if (at == nowhere) return std::nullopt;
  return trim(text.substr(at + marker.size()));
}

inline std::optional<std::string_view> word_after(const Words& words, std::string_view marker) {
  const auto found = std::ranges::find(words, marker);
  return found == words.end() || found + 1 == words.end() ? std::nullopt : std::optional{found[1]};
}

// For a host, a model, a version or a test, which every result that follows may repeat.
inline std::string to_name(std::string_view text) { return std::string{text.substr(0, longest_name)}; }

// The whole word, as a figure that a benchmark could print: finite and not negative.
inline std::optional<double> to_figure(std::string_view word) {
  constexpr double largest_figure = 1e15;
  const auto number = to_number<double>(word);
  return number && *number >= 0 && *number <= largest_figure ? number : std::nullopt;
}

inline std::optional<std::size_t> to_count(std::string_view word) { return to_number<std::size_t>(word); }

// A count small enough to number a GPU or a NUMA node.
inline std::optional<int> to_index(std::string_view word) {
  const auto count = to_count(word);
  return count && *count < most_gpus_of_host ? std::optional{static_cast<int>(*count)} : std::nullopt;
}

}  // namespace shakedown::logs
