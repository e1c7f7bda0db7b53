#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/c2c.hpp"
#include "judge/inspection.hpp"
#include "model/origins.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

using Reading = std::pair<std::size_t, Telemetry>;

std::set<Resource> slowed_by_pcie(const GpuEvidence& own) {
  std::set<Resource> slowed = downstream_of(Resource::pcie);
  if (own.before.nvlinks_up.value_or(0) == 0) slowed.insert(Resource::peer_link);
  return slowed;
}

// An idle GPU slows its link, so the best reading counts, unless a test that kept the link busy saw worse. A
// link trains anew at each boot, so of a sign-off's runs only the last that read it counts.
const Reading* link_reading_under_load(const Run& run, const GpuEvidence& own) {
  const auto speed = [](const Reading* reading) { return reading->second.link->gb_per_s(); };
  const Reading* chosen = nullptr;
  for (const Reading& reading : own.telemetry) {
    if (reading.second.link && (chosen == nullptr || speed(&reading) >= speed(chosen) ||
                                origin_of(run, reading.first) != origin_of(run, chosen->first)))
      chosen = &reading;
  }
  for (const Reading& reading : own.telemetry) {
    if (!reading.second.link || origin_of(run, reading.first) != origin_of(run, chosen->first)) continue;
    const Test& test = *run.tasks[reading.first].test;
    // A short copy may end before the link has changed its generation, but idling never takes lanes away.
    const bool was_busy =
        planned_readings(test, run.info.options).gpu_state ||
        (test.resource == Resource::pcie && reading.second.link->width < chosen->second.link->width);
    if (was_busy && speed(&reading) < speed(chosen)) chosen = &reading;
  }
  return chosen;
}

bool check_pcie_link(const GpuInspection& at) {
  const std::optional<PcieLink>& expected = at.own.expected_link;
  const auto rule_for = [&](const char* name, const char* unit, std::optional<int> ordered,
                            int PcieLink::*figure) {
    return Rule{name, Bound::at_least, expected ? (*expected).*figure : ordered, unit,
                ordered ? from_the_order : "what the GPU and its slot support, or most of its peers"};
  };
  const Rule generation =
      rule_for("PCIe link generation", "", at.all.order.pcie_generation, &PcieLink::generation);
  const Rule width = rule_for("PCIe link width", "lanes", at.all.order.pcie_width, &PcieLink::width);
  const Reading* loaded = link_reading_under_load(at.all.evidence.run, at.own);
  if (loaded == nullptr || !expected) {
    const Gap gap = reading_gap(at.own.planned.telemetry, !at.own.telemetry.empty());
    at.all.log.skip(generation, at.part, gap);
    at.all.log.skip(width, at.part, gap);
    return false;
  }
  const PcieLink& link = *loaded->second.link;
  const bool is_older = at.all.log.breaks(generation, at.part, link.generation);
  const bool is_narrower = at.all.log.breaks(width, at.part, link.width);
  if (!is_older && !is_narrower) return false;
  at.add(Severity::fail, Kind::link_state,
         fmt::format("PCIe link runs {} under load, {} expected", link.text(), expected->text()),
         fmt::format("{}, then run again; if the slot is built so, set pcie_width or pcie_generation in an "
                     "expectation file",
                     is_socketed(at.gpu) ? "power-cycle the host, or have the vendor check the GPU baseboard"
                                         : "reseat the GPU or its riser"),
         {loaded->first}, slowed_by_pcie(at.own));
  return true;
}

void check_pcie_hops(const GpuInspection& at) {
  const Rule rule{.name = "PCIe links above the GPUs", .source = "what both ends of each link support"};
  const GpuEvidence& own = at.own;
  // Other tests than the health suite's store only the hops that are in doubt.
  const auto last = std::find_if(own.telemetry.rbegin(), own.telemetry.rend(),
                                 [](const Reading& reading) { return !reading.second.hops.empty(); });
  const bool has_hops = last != own.telemetry.rend();
  const Run& run = at.all.evidence.run;
  if (!has_hops || !own.expected_link)
    return at.all.log.skip(rule, at.part, reading_gap(own.planned.gpu_state, has_hops || own.after));
  for (const auto& [task, telemetry] : own.telemetry) {
    if (origin_of(run, task) != origin_of(run, last->first)) continue;
    const std::string hop =
        describe_bad_hop(telemetry.hops, at.gpu.pci, *own.expected_link, own.best_host_copy_gb_per_s);
    if (hop.empty()) continue;
    at.all.log.mismatches(rule, at.part, true);
    at.add(Severity::fail, Kind::link_state, hop, "reseat the PCIe switch's board or cable, then run again",
           {task}, slowed_by_pcie(own));
    return;
  }
  at.all.log.mismatches(rule, at.part, false);
}

bool check_nvlinks(const GpuInspection& at) {
  const GpuEvidence& own = at.own;
  const Rule rule{"NVLinks up", Bound::at_least, own.expected_nvlinks, "links",
                  at.all.order.nvlinks ? from_the_order : "what the GPU has built in, or most of its peers"};
  std::optional<int> up = own.before.nvlinks_up;
  if (own.after && own.after->nvlinks_up)
    up = std::min(up.value_or(*own.after->nvlinks_up), *own.after->nvlinks_up);
  // A link that an earlier run lost under load is not cleared by coming up again.
  std::vector<std::size_t> lost_in;
  for (const auto& [before, after, task] : own.earlier) {
    if (!after.nvlinks_up || !(after.nvlinks_up < before.nvlinks_up) || after.nvlinks_up > up) continue;
    up = after.nvlinks_up;
    lost_in = {task};
  }
  if (!up || own.expected_nvlinks.value_or(0) == 0) {
    at.all.log.skip(rule, at.part, at.gpu.mig ? Gap::mig_slice : up ? Gap::no_nvlinks : Gap::unreadable);
    return false;
  }
  if (!at.all.log.breaks(rule, at.part, *up)) return false;
  at.add(
        Severity::fail, Kind::link_state, fmt::format("{} of {} NVLinks are up", *up, *own.expected_nvlinks),
        "check `nvidia-smi nvlink -s` and the fabric manager's log; if a reboot does not bring them up, have "
        "the vendor check this GPU's NVLinks; if it is built so, set nvlinks in an expectation file",
        std::move(lost_in), downstream_of(Resource::peer_link))
      .has_lost_nvlinks = true;
  return true;
}

bool is_over_nvlink(const PeerLink& link) {
  return kind_of(link) == PeerLinkKind::nvlink || kind_of(link) == PeerLinkKind::nvswitch;
}

// The peers that NVLink leads to, but that CUDA cannot address. MIG turns peer access off by design.
std::vector<int> unreachable_peers(const Host& host, const Gpu& gpu) {
  std::vector<int> peers;
  for (const PeerLink& link : gpu.peers) {
    const Gpu* peer = host.find_gpu(link.gpu);
    if (is_over_nvlink(link) && !link.accessible && !gpu.mig && peer != nullptr && !peer->mig)
      peers.push_back(link.gpu);
  }
  return peers;
}

// Copies between such GPUs are not applicable, so no measurement would show this.
void check_peer_access(const GpuInspection& at) {
  if (at.gpu.mig || std::none_of(at.gpu.peers.begin(), at.gpu.peers.end(), is_over_nvlink)) return;
  const Host& host = at.all.hosts[at.part.host];
  const std::vector<int> lost = unreachable_peers(host, at.gpu);
  // Of two GPUs that cannot reach each other, the one that has lost more peers is to blame.
  const bool is_to_blame = std::any_of(lost.begin(), lost.end(), [&](int peer) {
    return unreachable_peers(host, *host.find_gpu(peer)).size() <= lost.size();
  });
  const Rule rule{.name = "peer access over NVLink", .source = "every GPU that NVLink leads to"};
  if (!at.all.log.mismatches(rule, at.part, is_to_blame)) return;
  std::vector<std::string> names;
  std::transform(lost.begin(), lost.end(), std::back_inserter(names), gpu_part);
  at.add(Severity::fail, Kind::link_state,
         "NVLink leads to " + join(names) + ", but CUDA gives no peer access",
         "check the fabric manager's log and the Fabric lines of `nvidia-smi -q`, then reset the GPUs", {},
         downstream_of(Resource::peer_link));
}

}  // namespace

// The second check of each pair would only repeat a failure of the first.
void inspect_gpu_links(const GpuInspection& at) {
  if (at.own.expected_c2c) {
    inspect_c2c(at, *at.own.expected_c2c);
  } else if (!check_pcie_link(at)) {
    check_pcie_hops(at);
  }
  if (!check_nvlinks(at)) check_peer_access(at);
}

}  // namespace shakedown::judge
