#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "report/compare.hpp"

namespace shakedown::report {
namespace {

constexpr int comparison_schema = 1;

Json describe(const JudgedRun& judged) {
  const std::string& scope = judged.judgement.scope;
  return {{"verdict", name_of(judged.judgement.verdict)},
          {"source", name_of(judged.run.info.source)},
          {"started", judged.run.info.started},
          {"hosts", judged.run.inventory.hosts.size()},
          {"scope", scope.empty() ? Json{} : Json(scope)}};
}

Json describe(const std::vector<SpeedChange>& changes) {
  Json all = Json::array();
  for (const SpeedChange& change : changes) {
    all.push_back({{"where", change.where},
                   {"test", change.test},
                   {"unit", change.unit},
                   {"old", change.before},
                   {"new", change.after},
                   {"gain", change.gain},
                   {"limit", change.limit},
                   {"judged", change.judged}});
  }
  return all;
}

}  // namespace

void write_comparison_json(std::ostream& out, const JudgedRun& before, const JudgedRun& after,
                           const Comparison& comparison) {
  out << dump({{"schema", comparison_schema},
               {"verdict", name_of(comparison.verdict())},
               {"old", describe(before)},
               {"new", describe(after)},
               {"compared", comparison.compared},
               {"newly_failed", comparison.newly_failed},
               {"newly_not_run", comparison.newly_not_run},
               {"new_failures", comparison.new_failures},
               {"new_warnings", comparison.new_warnings},
               {"cleared", comparison.cleared},
               {"remaining", comparison.remaining},
               {"not_rechecked", comparison.not_rechecked},
               {"slower", describe(comparison.slower)},
               {"faster", describe(comparison.faster)},
               {"parts", comparison.parts},
               {"versions", comparison.versions},
               {"only_old", comparison.only_old},
               {"only_new", comparison.only_new},
               {"not_comparable", comparison.not_comparable}})
      << '\n';
}

}  // namespace shakedown::report
