#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "judge/order_names.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_hosts_named = 100;
constexpr const char* missing_host_fix =
    "find the hosts that the job did not get, with sinfo -R or your host file";

// Returns how many ordered hosts it has named as missing.
std::size_t check_host_names(Inspection& inspection) {
  const Rule ordered{.name = "host names", .source = from_the_order};
  const std::vector<std::string>& names = inspection.order.host_names;
  if (names.empty()) {
    inspection.log.skip(ordered, whole_run, Gap::not_ordered);
    return 0;
  }
  std::vector<std::string> present;
  present.reserve(inspection.hosts.size());
  for (const Host& host : inspection.hosts) present.push_back(host.name);
  const RollCall roll = call_roll(names, present);

  for (std::size_t name = 0; name < names.size(); ++name)
    inspection.log.mismatches(ordered, whole_run, name < roll.missing.size());
  if (!roll.missing.empty()) {
    inspection.add(
        whole_run, Severity::fail, Kind::missing,
        fmt::format("{} of the {} ordered did not take part: {}", count_of(roll.missing.size(), "host"),
                    names.size(), join_some(roll.missing, most_hosts_named)),
        missing_host_fix);
  }

  const Rule known{.name = "hosts outside the order", .source = from_the_order, .only_warns = true};
  std::vector<std::string> strangers;
  for (std::size_t host = 0; host < present.size(); ++host) {
    const bool is_unexpected = std::binary_search(roll.unexpected.begin(), roll.unexpected.end(), host);
    if (inspection.log.mismatches(known, whole_host(host), is_unexpected)) strangers.push_back(present[host]);
  }
  if (!strangers.empty()) {
    inspection.add(whole_run, Severity::warn, Kind::setup,
                   fmt::format("{} that the order does not name took part: {}",
                               count_of(strangers.size(), "host"), join_some(strangers, most_hosts_named)),
                   "check the job's host list against host_names in the expectation file");
  }
  return roll.missing.size();
}

void check_host_count(Inspection& inspection, std::size_t named_as_missing) {
  const Expectations& order = inspection.order;
  const Rule rule{"host count", Bound::at_least, order.hosts, "hosts", from_the_order};
  if (!order.hosts) {
    if (order.host_names.empty()) inspection.log.skip(rule, whole_run, Gap::not_ordered);
    return;
  }
  const std::size_t present = inspection.hosts.size();
  if (!inspection.log.breaks(rule, whole_run, static_cast<double>(present))) return;
  if (present + named_as_missing >= static_cast<std::size_t>(*order.hosts)) return;
  inspection.add(whole_run, Severity::fail, Kind::missing,
                 fmt::format("{} took part, and {} were ordered", count_of(present, "host"), *order.hosts),
                 missing_host_fix);
}

}  // namespace

void inspect_hosts(Inspection& inspection) {
  // A run that ended before it knew its hosts says nothing about them.
  if (inspection.hosts.empty()) return;
  if (inspection.evidence.run.info.options.partial) {
    inspection.log.skip({"host count and names"}, whole_run, Gap::partial);
    return;
  }
  check_host_count(inspection, check_host_names(inspection));
}

}  // namespace shakedown::judge
