#include "judge/nvlink_blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

using Indexes = std::vector<std::size_t>;

constexpr std::size_t most_evidence = 64;
// Two trays could lose the same link by chance, on one GPU each.
constexpr std::size_t fewest_trays_to_share_a_link = 3;

constexpr const char* fix_for_tray =
    "drain the host, reseat the tray and have its NVLink connectors inspected; if the fault stays with the "
    "slot, it is in the rack's cable cartridges";
constexpr const char* fix_for_switches =
    "check the NVLink switch trays, their port states and the fabric manager's log, then run the rack again; "
    "no host needs draining";

// Healthy trays clear the switches, which all share. But a few may lie just inside a limit.
bool are_most(std::size_t troubled, std::size_t trays) { return 4 * troubled >= 3 * trays; }

std::set<int> links_down(const GpuEvidence& gpu) {
  std::set<int> down{gpu.before.nvlinks_down.begin(), gpu.before.nvlinks_down.end()};
  if (gpu.after) down.insert(gpu.after->nvlinks_down.begin(), gpu.after->nvlinks_down.end());
  return down;
}

std::string links_are(const std::set<int>& links) {
  return fmt::format("NVLink{} {} {}", links.size() == 1 ? "" : "s",
                     format_ranges({links.begin(), links.end()}), links.size() == 1 ? "is" : "are");
}

const RackPlace* place_of_tray(const Evidence& evidence, std::size_t host) {
  for (const auto& [index, gpu] : evidence.gpus[host]) {
    if (gpu.before.place && !gpu.before.place->chassis_serial.empty()) return &*gpu.before.place;
  }
  return nullptr;
}

bool is_about_trays_of(const NvlinkDomain& domain, const Finding& finding) {
  const auto is_its = [&](std::size_t host) { return domain.gpus.contains(host); };
  return finding.part.empty() &&
         (finding.host ? is_its(*finding.host) : std::ranges::all_of(finding.hosts, is_its));
}

class Joiner {
 public:
  Joiner(const Evidence& evidence, Cases& cases)
      : evidence_{evidence}, run_{evidence.run}, domains_{evidence.domains}, cases_{cases} {}

  void join_cases() {
    blame_switches_for_states();
    for (const NvlinkDomain& domain : domains_.all()) {
      blame_switches_for_links(domain);
      blame_switches_for_speed(domain);
      blame_switches_for_hangs(domain);
      for (const auto& [host, gpus] : domain.gpus) {
        blame_tray_for_links(host, gpus);
        blame_tray_for_speed(host, gpus);
      }
    }
    for (Case& found : cases_) {
      if (found.has_lost_nvlinks) reword_lost_links(found.finding);
      reword_trouble_between_hosts(found.finding);
    }
    for (auto index = joined_.rbegin(); index != joined_.rend(); ++index)
      cases_.erase(cases_.begin() + static_cast<std::ptrdiff_t>(*index));
  }

 private:
  template <typename Wanted>
  Indexes cases_where(Wanted is_wanted) const {
    Indexes found;
    for (std::size_t index = 0; index < cases_.size(); ++index) {
      if (!joined_.contains(index) && is_wanted(cases_[index])) found.push_back(index);
    }
    return found;
  }

  // In such a rack even the copies inside a tray go through the switches.
  bool is_about_nvlink(const Finding& finding) const {
    if (finding.results.empty()) return false;
    const std::size_t task = finding.results.front();
    return run_.tasks[task].test->resource == Resource::peer_link ||
           domains_.carried(run_.tasks[task], run_.results[task]);
  }
  bool is_slow_nvlink(const Finding& finding) const {
    return finding.kind == Kind::slow && finding.measured && is_about_nvlink(finding);
  }
  // A hang that is pinned on one worker or host is that one's own.
  bool is_hang_between_trays(const Finding& finding) const {
    if (finding.kind != Kind::hang || finding.results.empty()) return false;
    const std::size_t task = finding.results.front();
    return domains_.carried(run_.tasks[task], run_.results[task]) && run_.results[task].suspects.size() != 1;
  }

  std::size_t count_suspected_trays(const Indexes& members) const {
    std::set<std::size_t> trays;
    for (const std::size_t index : members) {
      const Finding& finding = cases_[index].finding;
      if (finding.host && !finding.peer) trays.insert(*finding.host);
      trays.insert(cases_[index].in_doubt.begin(), cases_[index].in_doubt.end());
    }
    return trays.size();
  }

  // Of the host's GPUs, on how many each link is down.
  std::map<int, std::size_t> count_links_down(std::size_t host, const std::vector<int>& gpus) const {
    std::map<int, std::size_t> counts;
    for (const int gpu : gpus) {
      for (const int link : links_down(evidence_.gpus[host].at(gpu))) ++counts[link];
    }
    return counts;
  }

  // A GPU that has lost another link as well keeps its own case.
  bool has_lost_only(const Case& found, const std::set<int>& links) const {
    if (!found.has_lost_nvlinks) return false;
    const Component gpu = component_of({*found.finding.host, found.finding.part});
    const std::set<int> down = links_down(evidence_.gpus[gpu.host].at(gpu.index));
    return !down.empty() && std::ranges::includes(links, down);
  }

  std::string quote(const Finding& finding) const {
    if (!finding.measured || !finding.expected) return "";
    const Task& task = run_.tasks[finding.results.front()];
    const auto name = [&](std::size_t at) { return run_.inventory.hosts[task.hosts[at]].name; };
    const std::string where = task.hosts.size() == 1   ? "on " + name(0)
                              : task.hosts.size() == 2 ? fmt::format("between {} and {}", name(0), name(1))
                                                       : "over " + count_of(task.hosts.size(), "host");
    return fmt::format("; {} {} {} {} {} against {}", task.test->name, where,
                       task.test->lower_is_better ? "takes" : "reaches", format_value(*finding.measured),
                       task.test->unit, format_value(*finding.expected));
  }

  // The gravest of the cases takes the place of them all.
  Case& join(const Indexes& members, const std::string& cause, const std::string& fix) {
    const std::size_t gravest = std::ranges::max(members, {}, [&](std::size_t index) {
      return std::pair{cases_[index].finding.severity, cases_[index].finding.measured.has_value()};
    });
    Finding& kept = cases_[gravest].finding;
    // Every member's most telling result comes before the lesser ones.
    Indexes results;
    for (std::size_t rank = 0; rank < most_evidence; ++rank) {
      if (rank < kept.results.size()) results.push_back(kept.results[rank]);
      for (const std::size_t index : members) {
        const Indexes& own = cases_[index].finding.results;
        if (index != gravest && rank < own.size()) results.push_back(own[rank]);
      }
    }
    for (const std::size_t index : members) {
      if (index != gravest) joined_.insert(index);
    }
    kept.message = cause + quote(kept);
    kept.fix = fix;
    kept.results = std::move(results);
    kept.part.clear();
    cases_[gravest].has_lost_nvlinks = false;
    return cases_[gravest];
  }

  // What the switches hold back could hide a tray's own fault, so no tray passes.
  void give_to_switches(Case& found, std::string name, Indexes hosts) const {
    Finding& finding = found.finding;
    finding.host = finding.peer = std::nullopt;
    finding.component = FabricComponent{ComponentKind::nvlink_domain, std::move(name)};
    finding.hosts = std::move(hosts);
    if (finding.severity == Severity::fail) found.in_doubt = finding.hosts;
    if (const RackPlace* place = place_of_tray(evidence_, finding.hosts.front()))
      finding.message += fmt::format(" (chassis {})", place->chassis_serial);
  }

  // By chassis, since a tray that has not joined the fabric is in no domain.
  std::map<std::string, Indexes> racks() const {
    std::map<std::string, Indexes> found;
    for (std::size_t host = 0; host < run_.inventory.hosts.size(); ++host) {
      const RackPlace* place = place_of_tray(evidence_, host);
      const std::optional<std::size_t> domain = domains_.of(host);
      if (place != nullptr || domain)
        found[place != nullptr ? place->chassis_serial : domains_.all()[*domain].name()].push_back(host);
    }
    std::erase_if(found, [](const auto& rack) { return rack.second.size() < 2; });
    return found;
  }

  // Such as a fabric that is not ready, or degraded. Cases with the same fix are of the same trouble.
  void blame_switches_for_states() {
    for (const auto& [chassis, rack] : racks()) {
      const Indexes& hosts = rack;
      std::map<std::string, Indexes> by_fix;
      for (const std::size_t index : cases_where([&](const Case& found) {
             return found.finding.kind == Kind::link_state && !found.has_lost_nvlinks && found.finding.host &&
                    found.explains == downstream_of(Resource::peer_link) &&
                    std::ranges::binary_search(hosts, *found.finding.host);
           }))
        by_fix[cases_[index].finding.fix].push_back(index);
      for (const auto& [fix, members] : by_fix) {
        std::set<std::size_t> trays;
        for (const std::size_t index : members) trays.insert(*cases_[index].finding.host);
        if (!are_most(trays.size(), hosts.size())) continue;
        const Finding& first = cases_[members.front()].finding;
        const std::string cause = fmt::format("on {} of its {} trays, as on {} {}: {}", trays.size(),
                                              hosts.size(), run_.inventory.hosts[*first.host].name,
                                              first.part, first.message.substr(0, first.message.find("; ")));
        const std::optional<std::size_t> domain = domains_.of(*first.host);
        give_to_switches(join(members, cause, fix_for_switches),
                         domain ? domains_.all()[*domain].name() : "of chassis " + chassis, hosts);
      }
    }
  }

  // Each GPU has one link to each switch chip, and a cable cartridge serves the same GPU of every tray.
  void blame_switches_for_links(const NvlinkDomain& domain) {
    std::map<int, std::size_t> trays_without;
    std::map<int, std::size_t> gpus_without;
    std::size_t all_gpus = 0;
    for (const auto& [host, gpus] : domain.gpus) {
      all_gpus += gpus.size();
      for (const auto& [link, count] : count_links_down(host, gpus)) {
        ++trays_without[link];
        gpus_without[link] += count;
      }
    }
    std::set<int> shared;
    std::size_t fewest = all_gpus;
    for (const auto& [link, trays] : trays_without) {
      const bool is_on_most = trays >= fewest_trays_to_share_a_link && 2 * trays > domain.gpus.size();
      if (!is_on_most && gpus_without[link] < all_gpus) continue;
      shared.insert(link);
      fewest = std::min(fewest, gpus_without[link]);
    }
    const Indexes members = cases_where([&](const Case& found) {
      return has_lost_only(found, shared) && domain.gpus.contains(*found.finding.host);
    });
    if (members.empty()) return;
    const std::string cause = fewest == all_gpus
                                  ? fmt::format("{} down on all {} GPUs, so an NVLink switch is at fault",
                                                links_are(shared), all_gpus)
                                  : fmt::format(
                                        "{} down on {} of {} GPUs and in most trays, so an NVLink switch or "
                                        "a cable cartridge is at fault",
                                        links_are(shared), fewest, all_gpus);
    give_to_switches(join(members, cause, fix_for_switches), domain.name(), domain.hosts());
  }

  void blame_switches_for_speed(const NvlinkDomain& domain) {
    const Indexes members = cases_where([&](const Case& found) {
      return is_slow_nvlink(found.finding) && is_about_trays_of(domain, found.finding);
    });
    const std::size_t slow = count_suspected_trays(members);
    if (!are_most(slow, domain.gpus.size())) return;
    const std::string cause =
        fmt::format("NVLink is slow on {} of its {} trays, so look first at the switches that they share",
                    slow, domain.gpus.size());
    give_to_switches(join(members, cause, fix_for_switches), domain.name(), domain.hosts());
  }

  // Trays that work over their NICs look sound, so each hung pair would otherwise be a finding of its own.
  void blame_switches_for_hangs(const NvlinkDomain& domain) {
    const Indexes members = cases_where([&](const Case& found) {
      return is_hang_between_trays(found.finding) && is_about_trays_of(domain, found.finding);
    });
    const std::size_t hung = count_suspected_trays(members);
    if (members.size() < 2 || !are_most(hung, domain.gpus.size())) return;
    const std::string cause = fmt::format(
        "tests over NVLink, such as {}, hang on {} of its {} trays, so look first at the switches that they "
        "share",
        run_.tasks[cases_[members.front()].finding.results.front()].test->name, hung, domain.gpus.size());
    give_to_switches(join(members, cause, fix_for_switches), domain.name(), domain.hosts());
  }

  void blame_tray_for_links(std::size_t host, const std::vector<int>& gpus) {
    std::set<int> shared;
    for (const auto& [link, count] : count_links_down(host, gpus)) {
      if (count == gpus.size()) shared.insert(link);
    }
    const Indexes members = cases_where(
        [&](const Case& found) { return found.finding.host == host && has_lost_only(found, shared); });
    if (members.size() < 2) return;
    join(members, fmt::format("{} down on all {} GPUs of this tray", links_are(shared), gpus.size()),
         fix_for_tray);
  }

  void blame_tray_for_speed(std::size_t host, const std::vector<int>& gpus) {
    const Indexes members = cases_where([&](const Case& found) {
      return found.finding.host == host && !found.finding.peer && is_slow_nvlink(found.finding);
    });
    std::set<Component> slow;
    for (const std::size_t index : members) {
      const Finding& finding = cases_[index].finding;
      if (!finding.part.empty()) {
        slow.insert(component_of({host, finding.part}));
        continue;
      }
      for (const std::size_t task : finding.results) {
        if (run_.tasks[task].hosts.size() == 1 && span_of(run_.tasks[task]) != Span::parts) continue;
        for (const int gpu : gpus) {
          const Component part = part_of(host, ComponentKind::gpu, gpu);
          if (crosses(run_.inventory, run_.tasks[task], part)) slow.insert(part);
        }
      }
    }
    if (gpus.size() > 1 && slow.size() >= gpus.size())
      join(members, fmt::format("NVLink is slow on all {} GPUs of this tray", gpus.size()), fix_for_tray);
  }

  // A link's number leads to its switch. A tray's GPUs cannot be reseated one by one.
  void reword_lost_links(Finding& finding) const {
    const Component gpu = component_of({*finding.host, finding.part});
    const std::set<int> down = links_down(evidence_.gpus[gpu.host].at(gpu.index));
    if (!domains_.of(gpu.host) || down.empty()) return;
    finding.message = fmt::format("{} down: {}", links_are(down), finding.message);
    finding.fix =
        "check the switch ports at the far end; if a reset of the GPU does not bring its links up, drain the "
        "host, reseat the tray and have its NVLink connectors inspected";
  }

  // The usual advice for trouble between hosts is about the network, which this traffic did not take.
  void reword_trouble_between_hosts(Finding& finding) const {
    const bool is_on_paths = finding.component && finding.component->kind == ComponentKind::path;
    if ((!is_on_paths && !finding.peer) || !is_about_nvlink(finding)) return;
    finding.fix = finding.peer
                      ? "check `nvidia-smi nvlink -e` on both hosts and the NVLink switch trays' logs, then "
                        "run each again with a known good tray"
                      : fix_for_switches;
    if (!is_on_paths) return;
    std::set<std::string> names;
    for (const std::size_t host : finding.hosts) {
      if (const auto domain = domains_.of(host)) names.insert(domains_.all()[*domain].name());
    }
    finding.component =
        FabricComponent{ComponentKind::nvlink_domain, join_some({names.begin(), names.end()}, 3)};
    if (finding.kind == Kind::slow)
      finding.message = fmt::format("NVLink is slow among {} trays, and no one of them accounts for it{}",
                                    finding.hosts.size(), quote(finding));
  }

  const Evidence& evidence_;
  const Run& run_;
  const NvlinkDomains& domains_;
  Cases& cases_;
  std::set<std::size_t> joined_;  // The cases that have gone into others.
};

}  // namespace

void blame_trays_and_switches(const Evidence& evidence, Cases& cases) {
  Joiner{evidence, cases}.join_cases();
  for (Case& found : cases) {
    Finding& finding = found.finding;
    if (!finding.host || finding.peer || finding.severity != Severity::fail) continue;
    if (const RackPlace* place = place_of_tray(evidence, *finding.host))
      finding.message +=
          fmt::format(" (chassis {}, slot {}, tray {})", place->chassis_serial, place->slot, place->tray);
  }
}

}  // namespace shakedown::judge
