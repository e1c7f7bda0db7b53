#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/indicators/definitions.hpp"

namespace shakedown::indicators {

// No indicator here uses the open or the volume.
struct Bar {
  double high = 0;
  double low = 0;
  double close = 0;

  bool operator==(const Bar&) const = default;
};

inline constexpr std::size_t default_bars = 64'799;

// The same on every machine, and always above zero.
std::vector<Bar> random_walk(std::size_t count, std::uint64_t seed = 1);

// The exact text in which bars travel from rank 0 to the workers.
std::string bars_to_text(std::span<const Bar> bars);
std::vector<Bar> bars_from_text(std::string_view text);

// One or more bars as columns, padded to bar_alignment with copies of the last.
class Series {
 public:
  explicit Series(std::span<const Bar> bars);

  std::size_t real_bars() const { return real_bars_; }
  Prices prices() const { return Prices::in(block_.data(), block_.size() / 3); }
  std::span<const double> block() const { return block_; }

 private:
  std::size_t real_bars_;
  std::vector<double> block_;
};

}  // namespace shakedown::indicators
