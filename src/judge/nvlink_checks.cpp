#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/nvlink_domains.hpp"

namespace shakedown::judge {
namespace {

using Cause = StrayGpus::Cause;

void report_stray(Inspection& inspection, const StrayGpus& stray, const NvlinkDomain& domain) {
  const bool is_whole_tray = stray.gpus.size() == inspection.hosts[stray.host].gpus.size();
  const std::string difference =
      stray.fabric.cluster == domain.cluster
          ? fmt::format("NVLink clique {}, while {} trays of its rack are in clique {}", stray.fabric.clique,
                        domain.gpus.size(), domain.clique)
          : fmt::format("NVLink cluster {}, while {} trays of its rack are in cluster {}",
                        stray.fabric.cluster, domain.gpus.size(), domain.cluster);
  for (const int gpu : stray.gpus) {
    inspection.add(is_whole_tray ? whole_host(stray.host) : part_of(stray.host, ComponentKind::gpu, gpu),
                   Severity::fail, Kind::link_state,
                   fmt::format("this {} is in {}, so it cannot reach them over NVLink",
                               is_whole_tray ? "tray" : "GPU", difference),
                   "add its GPUs to the rack's NVLink partition and reset them; if the rack is meant to be "
                   "divided so, test each partition in a run of its own");
    if (is_whole_tray) return;
  }
}

void check_cliques(Inspection& inspection, const NvlinkDomains& domains) {
  const Rule rule{.name = "NVLink cliques", .source = "every tray shares one with others of its rack"};
  std::map<std::size_t, bool> is_outside;
  for (const NvlinkDomain& domain : domains.all()) {
    for (const std::size_t host : domain.hosts()) is_outside[host] = false;
  }
  for (const StrayGpus& stray : domains.strays()) {
    if (stray.cause != Cause::outside_its_racks_domain) continue;
    is_outside[stray.host] = true;
    report_stray(inspection, stray, domains.all()[*stray.domain]);
  }
  for (const auto& [host, differs] : is_outside) inspection.log.mismatches(rule, whole_host(host), differs);
}

// Clouds divide racks on purpose, so this only warns.
void check_partitions(Inspection& inspection, const NvlinkDomains& domains) {
  std::map<std::string, std::vector<std::string>> cliques_by_cluster;
  for (const NvlinkDomain& domain : domains.all()) {
    std::vector<std::string> names;
    for (const std::size_t host : domain.hosts()) names.push_back(inspection.hosts[host].name);
    cliques_by_cluster[domain.cluster].push_back(
        fmt::format("clique {} ({})", domain.clique, join_some(names, 3)));
  }
  for (const StrayGpus& stray : domains.strays()) {
    if (stray.cause == Cause::no_domain_in_its_rack)
      cliques_by_cluster[stray.fabric.cluster].push_back(
          fmt::format("clique {} ({})", stray.fabric.clique, inspection.hosts[stray.host].name));
  }
  for (const auto& [cluster, cliques] : cliques_by_cluster) {
    if (cliques.size() < 2) continue;
    inspection.add(
        whole_run, Severity::warn, Kind::setup,
        fmt::format("NVLink cluster {} is divided into {}, and no NVLink traffic goes between them", cluster,
                    join_some(cliques)),
        "if the rack was ordered as one NVLink domain, put all its GPUs in one partition");
  }
}

// Each of a sign-off's runs may have had a tray without any other of its rack.
void check_trays_have_met(Inspection& inspection, const NvlinkDomains& domains) {
  const Run& run = inspection.evidence.run;
  if (run.info.joined.empty() || !run.info.options.filter.empty()) return;
  std::set<std::size_t> planned;
  for (const Task& task : run.tasks) {
    if (task.test->suite == nvlink_suite_name && task.test->resource != Resource::hbm)
      planned.insert(task.hosts.begin(), task.hosts.end());
  }
  if (planned.empty()) return;
  for (const NvlinkDomain& domain : domains.all()) {
    for (const std::size_t host : domain.hosts()) {
      if (planned.contains(host)) continue;
      inspection
          .add(whole_host(host), Severity::warn, Kind::setup,
               "no run has tested this tray over NVLink with another of its rack",
               "run the nvlink suite on it together with a good tray of the same rack")
          .in_doubt = {host};
    }
  }
}

}  // namespace

void inspect_nvlink_domains(Inspection& inspection) {
  const NvlinkDomains& domains = inspection.evidence.domains;
  if (!domains.are_possible()) return;
  check_cliques(inspection, domains);
  check_partitions(inspection, domains);
  check_trays_have_met(inspection, domains);
}

}  // namespace shakedown::judge
