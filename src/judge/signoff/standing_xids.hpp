#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "judge/signoff/delivery.hpp"

namespace shakedown::judge {

// One run's Xids on their way into a sign-off. Like a counter's growth, an Xid stands until its GPU has left
// the slot, or its host has been through all of that run's work again.
class StandingXids {
 public:
  StandingXids() = default;
  StandingXids(const Run& run, const Judgement& judgement, const std::vector<HostThen>& hosts);

  // `index_of` gives each host's index in `joined` by its id, and `places` each task's, if it was kept.
  void append_to(Run& joined, const std::vector<std::size_t>& index_of,
                 const std::vector<std::optional<std::size_t>>& places) const;

 private:
  struct Kept {
    Xid xid;  // Its host is the delivery's id, as in the watches.
    bool needs_its_test = false;
  };

  std::vector<Kept> xids_;
  std::vector<XidWatch> watches_;
};

}  // namespace shakedown::judge
