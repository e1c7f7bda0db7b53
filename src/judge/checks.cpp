#include "judge/checks.hpp"

namespace shakedown::judge {

void record_exact_checks(const Evidence& evidence, const Cases& /*cases*/, std::vector<Check>& checks,
                         std::vector<NotChecked>& not_checked) {
  const std::optional<int> ordered = evidence.expected.hosts;
  if (!ordered || evidence.run.info.source == Source::imported) {
    not_checked.push_back(
        {"host count", ordered ? "an imported log does not show it" : "no order states it"});
    return;
  }
  const auto found = static_cast<double>(evidence.run.inventory.hosts.size());
  checks.push_back({.name = "host count",
                    .limit = *ordered,
                    .unit = "hosts",
                    .source = "the order",
                    .count = 1,
                    .worst = found,
                    .margin = found / *ordered - 1,
                    .outcome = found < *ordered ? Outcome::fail : Outcome::pass});
}

}  // namespace shakedown::judge
