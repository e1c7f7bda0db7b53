#pragma once

#include <cstddef>
#include <deque>
#include <set>
#include <vector>

#include "judge/signoff/later_loads.hpp"
#include "judge/signoff/later_results.hpp"

namespace shakedown::judge {

// A result that no later one replaces. Its hosts are the delivery's ids.
struct Survivor {
  enum class Standing {
    current,
    // Between hosts, of which one has changed or has been measured since. A good result still speaks for a
    // partner that has no other; a bad one was not the partner's doing, and leaves it unmeasured.
    outdated,
    dropped,
  };

  Task task;  // `step` and `retest_of` are still those of its run.
  Result result;
  std::size_t index = 0;  // In its run.
  bool is_good = false;
  Standing standing = Standing::current;
  std::vector<std::size_t> partners;  // Of an outdated result: the hosts that it may still have to speak for.
};

using Survivors = std::deque<Survivor>;

// Takes out of a run what is still the last word, with a task that did not run wherever a changed part has
// yet to be measured. `failed_later` holds the hosts that a later run failed.
Survivors sift(const PlacedRun& placed, const Judgement& judgement, const std::set<std::size_t>& failed_later,
               LaterResults& later, const LaterLoads& later_loads);

// Decides on the outdated results, once all runs are sifted.
void settle(const std::vector<Survivors*>& runs);

}  // namespace shakedown::judge
