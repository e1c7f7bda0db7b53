#include "judge/software_faults.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/cleared_nics.hpp"
#include "model/route.hpp"
#include "model/transports.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_evidence = 64;

struct Rail {
  std::size_t task = 0;
  std::vector<Component> ends;
  std::optional<Shortfall> shortfall;
  bool bypassed_the_nics = false;
  bool has_working_nics = false;
};

// Nothing unless one of them is slow.
std::vector<Rail> rails_of(const Run& run, const Standards& standards) {
  std::vector<std::size_t> tasks;
  for (const Cohort& cohort : standards.cohorts()) {
    if (cohort.metric.basis == Basis::rail)
      tasks.insert(tasks.end(), cohort.tasks.begin(), cohort.tasks.end());
  }
  if (std::ranges::none_of(tasks, [&](std::size_t task) { return standards.assess(task).has_value(); }))
    return {};
  const ClearedNics cleared{run, standards};
  std::vector<Rail> rails;
  for (const std::size_t task : tasks) {
    const Transport transport = transport_of(run.results[task]);
    Rail rail{task, route_of(run.inventory, run.tasks[task]).ends, standards.assess(task),
              transport.uses_sockets, true};
    for (const Component& end : rail.ends) {
      const Host& host = run.inventory.hosts[end.host];
      const std::vector<const Gpu*> gpus = gpus_in(run.tasks[task], host);
      const Nic* own = gpus.empty() || !gpus.front()->nic ? nullptr : host.find_nic(*gpus.front()->nic);
      const bool uses_gpudirect =
          !transport.uses_sockets && std::ranges::count(transport.hosts_without_gpudirect, host.name) == 0;
      rail.bypassed_the_nics &= own != nullptr && own->active;
      rail.has_working_nics &=
          own != nullptr && std::ranges::all_of(gpus.front()->all_nics(), [&](int nic) {
            return cleared.contains(part_of(end.host, ComponentKind::nic, nic), uses_gpudirect);
          });
    }
    rails.push_back(std::move(rail));
  }
  return rails;
}

// The ends that NCCL is slow on with every partner whose NIC works, and how slow at best.
std::map<Component, Severity> slow_ends(const std::vector<Rail>& rails, const Cases& known) {
  std::map<Component, std::optional<Severity>> best;
  for (const Rail& rail : rails) {
    if (!rail.has_working_nics && !rail.bypassed_the_nics) continue;
    const auto severity = rail.shortfall ? std::optional{rail.shortfall->severity} : std::nullopt;
    for (const Component& end : rail.ends) {
      std::optional<Severity>& own = best.try_emplace(end, severity).first->second;
      own = std::min(own, severity);
    }
  }
  std::set<std::size_t> explained;
  for (const Case& found : known) {
    if (found.finding.host && found.explains.contains(Resource::nic)) explained.insert(*found.finding.host);
  }
  std::map<Component, Severity> ends;
  for (const auto& [end, severity] : best) {
    if (severity && !explained.contains(end.host)) ends[end] = *severity;
  }
  return ends;
}

}  // namespace

SoftwareFaults find_software_faults(const Run& run, const Standards& standards, const Cases& known) {
  const std::vector<Rail> rails = rails_of(run, standards);
  const std::map<Component, Severity> ends = slow_ends(rails, known);
  if (ends.empty()) return {};
  SoftwareFaults faults;
  for (const Rail& rail : rails) {
    if (!rail.shortfall ||
        std::ranges::none_of(rail.ends, [&](const Component& end) { return ends.contains(end); }))
      continue;
    faults.tasks.insert(rail.task);
    if (rail.has_working_nics) faults.on_working_nics.insert(rail.task);
  }
  std::vector<std::optional<Severity>> by_host(run.inventory.hosts.size());
  for (const auto& [end, severity] : ends) {
    faults.hosts.insert(end.host);
    by_host[end.host] = std::max(by_host[end.host], std::optional{severity});
  }
  // Collectives over those hosts suffer alike, but what is a little slow does not account for their failure.
  for (const Cohort& cohort : standards.cohorts()) {
    if (!cohort.metric.rating.collective || run.tasks[cohort.first_task].hosts.size() == 1 ||
        !cohort.metric_in_domain.empty())
      continue;
    for (const std::size_t task : cohort.tasks) {
      const std::optional<Shortfall> shortfall = standards.assess(task);
      if (shortfall && std::ranges::any_of(run.tasks[task].hosts, [&](std::size_t host) {
            return by_host[host] >= shortfall->severity;
          }))
        faults.tasks.insert(task);
    }
  }
  return faults;
}

Case case_for(const Run& run, const Standards& standards, const SoftwareFaults& faults) {
  const auto is_rail = [&](std::size_t task) { return span_of(run.tasks[task]) == Span::nic_pair; };
  const auto fails = [&](std::size_t task) {
    const Shortfall shortfall = standards.assess(task).value();
    return shortfall.severity == Severity::fail &&
           (!is_rail(task) || shortfall.limit->against == Against::floor);
  };
  std::vector<std::size_t> results{faults.tasks.begin(), faults.tasks.end()};
  std::ranges::stable_sort(results, std::greater{}, [&](std::size_t task) {
    return std::tuple{fails(task), is_rail(task), standards.assess(task).value().share};
  });
  results.resize(std::min(results.size(), most_evidence));
  const std::size_t worst = results.front();
  Case found{{.severity = fails(worst) ? Severity::fail : Severity::warn,
              .kind = Kind::slow,
              .fix =
                  "no host needs draining; check GPUDirect RDMA, NCCL's version, its NCCL_* settings and any "
                  "NCCL_TOPO_FILE, then run again with NCCL_DEBUG=INFO",
              .results = std::move(results),
              .measured = run.results[worst].value,
              .expected = standards.assess(worst).value().expected}};
  Finding& finding = found.finding;
  std::vector<std::string> names;
  names.reserve(faults.hosts.size());
  for (const std::size_t host : faults.hosts) names.push_back(run.inventory.hosts[host].name);
  finding.message = fmt::format(
      "NCCL is slow on {}, {}, so the cause is software: {} reaches {} {} against {}",
      names.size() == run.inventory.hosts.size() ? "every host" : join_some(names),
      faults.on_working_nics.empty() ? "where it used sockets" : "while raw RDMA on the same NICs is not",
      run.tasks[worst].test->name, format_value(*finding.measured), run.tasks[worst].test->unit,
      format_value(*finding.expected));
  if (finding.severity == Severity::fail) found.in_doubt = {faults.hosts.begin(), faults.hosts.end()};
  return found;
}

}  // namespace shakedown::judge
