#pragma once

#include <cstddef>
#include <vector>

#include "model/component.hpp"

// The one way to blame: for slow results, wrong data, crashes, hangs and the runner's quarantine.
namespace shakedown {

// What one result says about the components on its route.
struct Observation {
  std::vector<Component> route;  // Likeliest first.
  bool is_bad = false;
  // A good observation clears a component only if it is no earlier than the component's first bad one.
  std::size_t time = 0;
  bool is_over_nvlink = false;  // Then it neither accuses nor clears the network's switches.
};

// Slowness is steady, so one good result clears a part. A fault may come and go.
enum class Trouble { slowness, fault };

struct Blame {
  enum class Shape {
    part,       // One component.
    rail,       // The NICs of one index, none of which had a good result.
    groups,     // The paths between groups, inside each of which all is well.
    path,       // Two components, each good with others. Between hosts, they are the hosts.
    undecided,  // Components that the evidence cannot tell apart.
    leaf,       // A leaf switch, through which nothing works. See model/switch_blame.hpp.
    uplinks,    // The way from some leaves to others, while all is well under them.
  };
  Shape shape = Shape::part;
  std::vector<Component> components;
  std::vector<Component> uncleared;  // Those of the components that had no good result.
  std::vector<std::vector<Component>> groups;
  std::vector<std::size_t> observations;  // The bad ones that it accounts for.
  // For `leaf` and `uplinks`: the switch, or those that the evidence cannot tell apart. `components` are then
  // the NICs or hosts under it.
  std::vector<Component> switches;
};

// Finds the fewest components that cover the bad routes, and that good routes do not clear. Every bad
// observation is in exactly one blame. Give it only results of kinds that would have shown the trouble.
std::vector<Blame> localize(const std::vector<Observation>& observations, Trouble trouble);

}  // namespace shakedown
