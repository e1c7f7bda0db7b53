#include "judge/cabling.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/cabling/wiring.hpp"
#include "model/unstarted_hosts.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_faults_elsewhere = 20;

bool has_dump(const Run& run) { return run.inventory.fabric && run.inventory.fabric->knows_cables(); }

// A dump that is imported is itself what is judged. One given with --fabric only says where the hosts are.
bool is_out_of_scope(const Run& run, const CablingFault& fault) {
  return fault.hosts.empty() && (run.info.source != Source::imported || !run.info.options.fabric.empty());
}

std::vector<CablingSurvey> survey(const Evidence& evidence) {
  const Wiring wiring{evidence.run.inventory};
  std::vector<CablingSurvey> surveys{survey_missing_cables(wiring, evidence.run), survey_uplinks(wiring),
                                     survey_link_rates(wiring, evidence), survey_rails(wiring)};
  for (CablingSurvey& one : surveys) {
    for (CablingFault& fault : one.faults) {
      if (!is_out_of_scope(evidence.run, fault)) continue;
      fault.severity = Severity::warn;
      fault.message += ". None of this run's hosts uses it";
    }
    std::ranges::stable_sort(one.faults, [](const CablingFault& left, const CablingFault& right) {
      return std::tie(right.severity, left.component.name) < std::tie(left.severity, right.component.name);
    });
  }
  return surveys;
}

std::vector<std::string> hosts_not_in_fabric(const Inventory& inventory) {
  std::vector<std::string> names;
  const FabricMap map{inventory};
  for (std::size_t host = 0; inventory.fabric && host < inventory.hosts.size(); ++host) {
    if (map.cables_of(host).empty()) names.push_back(inventory.hosts[host].name);
  }
  return names;
}

Check check_of(const CablingSurvey& survey, bool is_plan) {
  Check check{
      .name = survey.name, .limit = 0, .unit = "mismatches", .source = survey.source, .count = survey.count};
  if (is_plan) return check;
  check.worst = static_cast<double>(survey.faults.size());
  if (survey.faults.empty()) return check;
  check.where = survey.faults.front().component.name;
  check.outcome = survey.faults.front().severity == Severity::fail ? Outcome::fail : Outcome::warn;
  return check;
}

}  // namespace

Wiring::Wiring(const Inventory& inventory)
    : fabric{*inventory.fabric}, map{inventory}, owners(fabric.cables.size()) {
  std::map<std::string_view, std::size_t> by_name;
  for (std::size_t cable = 0; cable < fabric.cables.size(); ++cable) {
    if (!fabric.cables[cable].from_adapter) continue;
    const std::string& name = fabric.adapters[fabric.cables[cable].from].host_name;
    if (name.empty()) continue;
    const auto [known, is_new] = by_name.try_emplace(name, hosts.size());
    if (is_new) hosts.push_back({name, name});
    hosts[known->second].cables[position_of(cable)] = cable;
    owners[cable] = known->second;
  }
  std::map<Positions, std::size_t> numbers;
  for (WiredHost& host : hosts) {
    std::erase_if(host.family, [](char letter) { return letter >= '0' && letter <= '9'; });
    Positions positions;
    for (const auto& [position, cable] : host.cables) positions.insert(position);
    host.build = numbers.try_emplace(positions, builds.size()).first->second;
    if (host.build == builds.size()) builds.push_back(std::move(positions));
  }
}

std::string Wiring::position_of(std::size_t cable) const {
  const Cable& wire = fabric.cables[cable];
  const std::string& device = fabric.adapters[wire.from].device;
  return wire.from_port == 1 ? device : fmt::format("{}:{}", device, wire.from_port);
}

std::vector<std::size_t> Wiring::users_of(std::size_t cable) const {
  const Cable& wire = fabric.cables[cable];
  if (!wire.from_adapter) return map.hosts_under(wire.from);
  const auto host = fabric.adapters[wire.from].host;
  return host ? std::vector{*host} : std::vector<std::size_t>{};
}

bool is_only_a_dump(const Run& run) {
  return run.info.source == Source::imported && run.tasks.empty() && has_dump(run) &&
         !run.inventory.fabric->cables.empty();
}

void check_hosts_are_in_fabric(const Run& run, Cases& cases) {
  std::vector<std::string> lacked = hosts_not_in_fabric(run.inventory);
  for (std::size_t host = 0; host < run.inventory.hosts.size(); ++host) {
    if (was_never_started(run, host)) std::erase(lacked, run.inventory.hosts[host].name);
  }
  if (lacked.empty()) return;
  cases.push_back(
      {{.message = fmt::format("{} lacks {}: {}", run.inventory.fabric->origin,
                               count_of(lacked.size(), "host"), join_some(lacked, 12)),
        .fix = has_dump(run) ? "dump the subnet that these hosts are on, while their ports are up"
                             : "add them to Slurm's topology, under the names that Slurm has for them"}});
}

void check_cabling(const Evidence& evidence, Cases& cases) {
  const Run& run = evidence.run;
  check_hosts_are_in_fabric(run, cases);
  if (!has_dump(run)) return;
  const Fabric& fabric = *run.inventory.fabric;
  if (fabric.cables.empty()) {
    cases.push_back({{.message = fabric.origin + " shows no cable to a switch",
                      .fix = "run ibnetdiscover on a port that is up, choosing it with -C and -P"}});
  }
  std::size_t elsewhere = 0;
  for (CablingSurvey& one : survey(evidence)) {
    for (CablingFault& fault : one.faults) {
      if (is_out_of_scope(run, fault) && ++elsewhere > most_faults_elsewhere) continue;
      const bool doubts_hosts = fault.is_at_hosts && fault.severity == Severity::fail;
      cases.push_back({.finding = {.severity = fault.severity,
                                   .kind = fault.kind,
                                   .message = std::move(fault.message),
                                   .fix = std::move(fault.fix),
                                   .component = std::move(fault.component),
                                   .hosts = fault.hosts},
                       .in_doubt = doubts_hosts ? fault.hosts : std::vector<std::size_t>{}});
    }
  }
  if (elsewhere <= most_faults_elsewhere) return;
  cases.push_back(
      {{.message = fmt::format("the fabric has {} more faults that none of this run's hosts uses",
                               elsewhere - most_faults_elsewhere),
        .fix = fmt::format("list them with `shakedown import {} --out DIR`", shell_word(fabric.origin))}});
}

void record_cabling_checks(const Evidence& evidence, std::vector<Check>& checks,
                           std::vector<NotChecked>& not_checked) {
  const Run& run = evidence.run;
  const std::vector<Host>& hosts = run.inventory.hosts;
  if (!has_dump(run)) {
    if (hosts.size() > 1 && std::ranges::any_of(hosts.front().nics, &Nic::rdma))
      not_checked.push_back({"the cabling", "it takes a dump by ibnetdiscover, given with --fabric"});
    return;
  }
  for (const CablingSurvey& one : survey(evidence)) {
    if (one.count > 0) checks.push_back(check_of(one, !run.took && run.info.started.empty()));
    if (!one.without_peers.empty()) {
      not_checked.push_back({fmt::format("{}, for {}", one.name, join_some(one.without_peers, 3)),
                             "the dump has too few of their kind to compare with"});
    } else if (one.count == 0) {
      not_checked.push_back({one.name, "the dump shows nothing to compare"});
    }
  }
  const auto unnamed = std::ranges::count(run.inventory.fabric->adapters, "", &Adapter::host_name);
  if (unnamed > 0) {
    not_checked.push_back({"the rails of " + count_of(static_cast<std::size_t>(unnamed), "adapter"),
                           "their descriptions name no host"});
  }
  if (const auto lacked = hosts_not_in_fabric(run.inventory); !lacked.empty())
    not_checked.push_back({"the cabling of " + join_some(lacked), "the dump lacks them"});
  not_checked.push_back({"cabling faults that all leaves share, such as a missing spine",
                         "a dump holds no plan, so switches are compared only with each other"});
}

}  // namespace shakedown::judge
