#pragma once

#include <array>
#include <string>

#include "core/units.hpp"
#include "kernels/screen_types.hpp"
#include "model/options.hpp"

// How much GPU memory the screen takes, what it writes there, and how it words a wrong word.
namespace shakedown::screen {

// Who else may need the GPU's memory.
enum class MemoryKind {
  own,
  coherent,    // The OS can put its pages there, as on Grace Hopper.
  integrated,  // It is the host's only memory.
};

// In whole pairs of words.
Bytes bytes_to_screen(Bytes free, MemoryKind kind, const Options& options);

struct NamedPattern {
  const char* name;
  MemoryPattern pattern;
};

// Each list makes every bit hold both values, and has patterns that show two addresses sharing a cell.
inline constexpr std::uint64_t all_bits = ~std::uint64_t{0};
inline constexpr std::array<NamedPattern, 4> patterns_to_time_writes{
    {{"its own address", {MemoryPattern::Kind::own_address}},
     {"its own address inverted", {MemoryPattern::Kind::own_address, all_bits}},
     {"0x55 in each byte", {MemoryPattern::Kind::constant, all_bits / 3}},
     {"0xaa in each byte", {MemoryPattern::Kind::constant, all_bits / 3 * 2}}}};
inline constexpr std::array<NamedPattern, 4> patterns_to_time_reads{
    {{"a hash of its address", {MemoryPattern::Kind::random}},
     {"a hash of its address inverted", {MemoryPattern::Kind::random, all_bits}},
     {"all ones", {MemoryPattern::Kind::constant, all_bits}},
     {"all zeros", {MemoryPattern::Kind::constant}}}};

std::string describe(const WrongWords& wrong, const NamedPattern& written, Bytes screened);

}  // namespace shakedown::screen
