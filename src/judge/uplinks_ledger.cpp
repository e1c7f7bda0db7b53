// What the leaves' loads were held to, and which uplinks had no such check.

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/uplinks.hpp"

namespace shakedown::judge {

void Uplinks::record_checks(Judgement& judgement) const {
  std::map<std::pair<Against, double>, std::size_t> numbers;
  const auto record = [&](const Peers& peers, Against against, double usual, PeerLimits limits,
                          const char* source) {
    const double loss = limits.fail.value_or(limits.warn);
    const double limit = usual * (1 - loss);
    const auto [number, is_new] = numbers.try_emplace({against, limit}, judgement.checks.size());
    if (is_new) {
      judgement.checks.push_back({.name = std::string{uplink_flow_metric},
                                  .against = against,
                                  .limit = 100 * limit,
                                  .only_warns = !limits.fail,
                                  .unit = "% of capacity",
                                  .source = fmt::format("{:.3g}% under {}", 100 * loss, source)});
    }
    Check& check = judgement.checks[number->second];
    check.count += peers.loads.size();
    for (const LeafLoad* load : peers.loads) {
      const double margin = load->share() / std::max(limit, 1e-6) - 1;
      for (const std::size_t task : load->tasks) {
        TightestCheck& tightest = judgement.tightest[task];
        if (tightest.check < 0 || margin < tightest.margin)
          tightest = {static_cast<int>(number->second), static_cast<float>(margin)};
      }
      if (const auto found = blamed_.find(load);
          found != blamed_.end() && load->share() < usual * (1 - limits.warn))
        check.outcome = std::max(
            check.outcome, found->second == Severity::fail && margin < 0 ? Outcome::fail : Outcome::warn);
      if (check.margin && margin >= *check.margin) continue;
      check.margin = margin;
      check.worst = 100 * load->share();
      check.where = fmt::format("{} to {}", place_of(run_.inventory, sites_.leaves_at(load->from).front()),
                                place_of(run_.inventory, sites_.leaves_at(load->to).front()));
    }
  };
  for (const Peers& peers : peers_) {
    record(peers, Against::peers, peers.usual, peers.limits, "the sums between other leaves");
    if (run_.inventory.fabric->knows_cables()) {
      record(peers, Against::derived, 1, routes_collide_ ? PeerLimits{spine_limits.warn} : spine_limits,
             "what the NICs carry in pairs, or the uplinks' rate");
    }
  }
}

void Uplinks::list_unchecked(std::vector<NotChecked>& not_checked) const {
  const std::vector<Host>& hosts = run_.inventory.hosts;
  if (hosts.size() < 2 || std::ranges::none_of(hosts.front().nics, &Nic::rdma) ||
      run_.info.source == Source::imported)
    return;
  if (sites_.empty()) {
    not_checked.push_back(
        {"the leaves' uplinks", "no fabric is known; run under Slurm's tree topology, or give --fabric"});
    return;
  }
  std::set<int> filled;
  for (const LeafLoad& load : loads_) filled.insert(load.filled.begin(), load.filled.end());
  std::set<Component> too_few;
  std::set<Component> unfilled;
  for (int site = 0; site < std::ssize(sites_.all()); ++site) {
    const std::vector<Component>& ends = sites_[site].ends;
    if (ends.front().kind != ComponentKind::nic || filled.contains(site) || sites_.spines_above(site).empty())
      continue;
    (sites_.can_fill_uplinks(site, ends) ? unfilled : too_few).insert(sites_.leaves_at(site).front());
  }
  const auto list = [&](const std::set<Component>& leaves, const char* reason) {
    std::vector<std::string> names;
    names.reserve(leaves.size());
    for (const Component& leaf : leaves) names.push_back(place_of(run_.inventory, leaf));
    if (!names.empty()) not_checked.push_back({"the uplinks of " + join_some(names), reason});
  };
  list(too_few, "the job holds too few of the leaf's hosts to fill them");
  list(unfilled, loads_.empty() ? "no traffic was measured between whole leaves"
                                : "no load filled them; that takes as many good NICs under another leaf");
  const Fabric& fabric = *run_.inventory.fabric;
  if (fabric.source == FabricSource::slurm_blocks)
    not_checked.push_back(
        {"the leaves' uplinks", "Slurm's blocks do not show the switches; give a dump with --fabric"});
  if (loads_.empty()) return;
  if (routes_collide_)
    not_checked.push_back({"single lost uplinks", "flows collide on these routes, which hides a small loss"});
  if (!fabric.knows_cables()) {
    not_checked.push_back({"the spines, and uplinks that all leaves lack",
                           "Slurm does not count uplinks, so leaves are compared only with each other"});
  }
  if (std::ranges::any_of(fabric.switches, [](const Switch& one) { return one.level > 1; }))
    not_checked.push_back(
        {"the links above the spines", "only leaves that share a spine are loaded against each other"});
}

}  // namespace shakedown::judge
