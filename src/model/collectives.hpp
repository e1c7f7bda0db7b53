#pragma once

#include <array>
#include <cstddef>

namespace shakedown {

enum class Collective { all_reduce, all_gather, reduce_scatter, broadcast, reduce, alltoall, sendrecv };

// As nccl-tests spells them.
constexpr auto names_of(Collective) {
  return std::array{"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                    "reduce",     "alltoall",   "sendrecv"};
}

// Whether the size is that of all ranks' shares together.
constexpr bool is_split(Collective collective) {
  return collective == Collective::all_gather || collective == Collective::reduce_scatter ||
         collective == Collective::alltoall;
}

// Bus bandwidth over algorithm bandwidth, by nccl-tests' formulas. They assume a ring, so with NVLS or SHARP
// an all-reduce can exceed the speed of the wire.
constexpr double bus_factor(Collective collective, int ranks) {
  const double others = static_cast<double>(ranks - 1) / ranks;
  return collective == Collective::all_reduce ? 2 * others : is_split(collective) ? others : 1;
}

}  // namespace shakedown
