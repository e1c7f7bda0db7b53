#pragma once

#include <unordered_map>
#include <vector>

#include "judge/placing.hpp"
#include "judge/standards.hpp"
#include "model/localize.hpp"
#include "model/route.hpp"

namespace shakedown::judge {

// Whether the task is another's test again on the same hosts, and so no new evidence of where a fault lies.
bool is_repeat(const Run& run, std::size_t task);

// A slow result, and what became of it when it was measured again.
struct Symptom {
  std::size_t task = 0;
  Shortfall shortfall;
  std::vector<std::size_t> repeats;
  std::optional<Severity> confirmed;  // The milder of its own severity and its worst repeat's.
  // Older journals retest a NIC or host only with new partners. Nothing if there was no such retest.
  std::optional<bool> was_slow_with_others;
  // When it was repeated with no other hosts at work. Nothing if it never was.
  std::optional<bool> was_slow_alone;
};

// Slow results that one component, or one set of paths, accounts for.
struct Diagnosis {
  Blame blame;  // Its observations are of no further use.
  Span span = Span::parts;
  Resource resource = Resource::none;
  std::vector<Symptom> symptoms;        // The most telling first.
  std::vector<std::size_t> downstream;  // Slow results of wider tests that cross it.
  // For several paths that share no cause, and are reported as one: the hosts of each.
  std::vector<std::pair<std::size_t, std::size_t>> paths;
  std::optional<std::size_t> cause;  // The case that already names the cause.

  bool is_in_switches() const {
    return blame.shape == Blame::Shape::leaf || blame.shape == Blame::Shape::uplinks;
  }
  // Whether it lies between hosts that are each fast with others, where it may be mere contention.
  bool is_in_paths() const {
    return span > Span::host && (blame.shape == Blame::Shape::path || blame.shape == Blame::Shape::groups);
  }
  // Whether such paths were tried alone, and were all fast then.
  bool is_only_in_crowds() const;
  bool was_repeated() const { return !symptoms.empty() && !symptoms.front().repeats.empty(); }
  bool was_retested() const { return was_repeated() || symptoms.front().was_slow_with_others.has_value(); }
  // Nothing if every retest was normal.
  std::optional<Severity> severity() const;
  std::vector<std::size_t> hosts() const { return hosts_of(blame.components); }
};

// A known fault, such as a narrow link, explains the slow results that cross it. The rest are blamed on as
// few components as possible, narrow tests before wide ones. The tasks `set_aside` accuse nothing.
std::vector<Diagnosis> diagnose(const Run& run, const Standards& standards, const Cases& known,
                                const std::set<std::size_t>& set_aside);

}  // namespace shakedown::judge
