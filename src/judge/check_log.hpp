#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/component.hpp"
#include "model/run.hpp"

namespace shakedown::judge {

enum class Bound {
  at_least,
  at_most,
  match,  // A part is right or it is not. The check's value is the number of those that are not.
};

// What an exact check holds a part to.
struct Rule {
  std::string name;
  Bound bound = Bound::match;
  std::optional<double> limit;  // Nothing for a match, or where a plan cannot know it yet.
  std::string unit;
  std::string source;
  bool only_warns = false;
  Against against = Against::exact;

  Severity severity() const { return only_warns ? Severity::warn : Severity::fail; }
};

inline constexpr const char* from_the_order = "the order";

// Why a part was not held to a rule.
enum class Gap {
  unreadable,
  unfinished,
  no_health_suite,
  no_soak,
  short_soak,
  alone_in_soak,
  shared_gpu,
  not_ordered,
  limited_size,
  partial,
  no_peers,
  no_gpu,
  no_nvlinks,
  no_nvlink_fabric,
  before_nvlink_5,
  no_ports,
  mig_slice,
};

// Why a part has no reading, given whether a test should have taken one and whether that test reported.
constexpr Gap reading_gap(bool was_planned, bool was_reported) {
  return was_reported ? Gap::unreadable : was_planned ? Gap::unfinished : Gap::no_health_suite;
}

// Gathers the exact checks while they are made, part by part, into one entry for each rule.
class CheckLog {
 public:
  explicit CheckLog(const Run& run);

  // Records a value against the rule's limit, and says whether it is beyond it.
  bool breaks(const Rule& rule, const Component& part, double value);
  // Records a match, and returns `differs`.
  bool mismatches(const Rule& rule, const Component& part, bool differs);
  // For a rule that warns before it fails, or that weighs more than the value.
  void record(const Rule& rule, const Component& part, double value, Outcome outcome);
  // In a plan, a reading that is only missing so far counts as a check that will be made.
  void skip(const Rule& rule, const Component& part, Gap gap);

  void append_to(std::vector<Check>& checks, std::vector<NotChecked>& not_checked) const;

 private:
  struct Tally {
    Rule rule;
    std::size_t count = 0;
    std::size_t mismatches = 0;
    double worst = 0;
    Component where;
    Outcome outcome = Outcome::pass;
  };
  // The tallies of one name, since unlike parts have their own limits.
  struct Topic {
    std::string name;
    std::map<std::tuple<std::string, std::optional<double>, bool>, Tally> tallies;
    std::map<Gap, std::vector<Component>> gaps;
  };

  bool is_unstarted(const Component& part) const;
  Topic& topic_of(const Rule& rule);
  Check summarize(const Tally& tally) const;

  const Run& run_;
  bool is_plan_;
  std::vector<Topic> topics_;
};

}  // namespace shakedown::judge
