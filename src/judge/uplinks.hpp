#pragma once

#include "judge/cases.hpp"
#include "judge/leaf_loads.hpp"

namespace shakedown::judge {

// Judges what whole leaves carried to each other. docs/uplinks.md gives the reasons for the limits.
class Uplinks {
 public:
  Uplinks(const Run& run, const Standards& standards);

  // One for each leaf that falls short of the others, and for spines under which all fall short.
  const Cases& cases() const { return cases_; }
  // A task of each load that must be measured again.
  const std::vector<std::size_t>& to_repeat() const { return to_repeat_; }

  void record_checks(Judgement& judgement) const;
  void list_unchecked(std::vector<NotChecked>& not_checked) const;

 private:
  // Loads that should reach the same share of what is expected of them.
  struct Peers {
    std::vector<const LeafLoad*> loads;
    double usual = 1;
    PeerLimits limits;
  };

  void find_peers();
  void blame_leaves();
  void blame_spines(const Peers& peers);
  void add_case(std::vector<Component> switches, const std::vector<const LeafLoad*>& loads, Severity severity,
                const std::string& cause, double usual, std::string fix);

  const Run& run_;
  const Sites& sites_;
  std::vector<LeafLoad> loads_;
  std::vector<Peers> peers_;
  std::set<Component> blamed_spines_;
  bool routes_collide_ = false;
  Cases cases_;
  std::vector<std::size_t> to_repeat_;
  std::map<const LeafLoad*, Severity> blamed_;
};

// The shares that all leaves may lack before their spines are suspected.
inline constexpr PeerLimits spine_limits{0.04, 0.10};

}  // namespace shakedown::judge
