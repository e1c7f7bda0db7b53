#include "judge/uplinks.hpp"

#include <fmt/core.h>

#include <cmath>
#include <span>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/placing.hpp"

namespace shakedown::judge {
namespace {

using Loads = std::vector<const LeafLoad*>;

// One uplink of 18 is 5.6%, and one of 32 is 3.1%.
constexpr PeerLimits leaf_limits{0.02, 0.04};

// A lost cable lowers both directions, so what differs between them is noise. This is its standard deviation.
double noise_of(const Loads& loads) {
  std::map<std::pair<int, int>, double> shares;
  std::vector<double> differences;
  for (const LeafLoad* load : loads) {
    if (const auto back = shares.find({load->to, load->from}); back != shares.end())
      differences.push_back(std::abs(load->share() - back->second));
    shares[{load->from, load->to}] = load->share();
  }
  return differences.size() < 3 ? 0 : 1.05 * median(std::move(differences));
}

// One bad leaf of three is in two thirds of the loads. A load with a slow NIC asks less, and must not raise
// the bar.
double upper_quartile(const Loads& loads) {
  std::vector<double> shares;
  shares.reserve(loads.size());
  for (const LeafLoad* load : loads) shares.push_back(load->sum / load->nominal);
  std::ranges::sort(shares);
  return shares[shares.size() * 3 / 4];
}

std::set<int> sites_in(const Loads& loads) {
  std::set<int> sites;
  for (const LeafLoad* load : loads) sites.insert({load->from, load->to});
  return sites;
}

}  // namespace

Uplinks::Uplinks(const Run& run, const Standards& standards)
    : run_{run}, sites_{standards.sites()}, loads_{find_leaf_loads(run, standards)} {
  routes_collide_ = 2 * std::ranges::count(loads_, true, &LeafLoad::is_uneven) > std::ssize(loads_);
  find_peers();
  blame_leaves();
  for (const Peers& peers : peers_) {
    if (run.inventory.fabric->knows_cables()) blame_spines(peers);
  }
}

// Unless the uplinks are known to be full, only loads of as many flows compare.
void Uplinks::find_peers() {
  const auto fills = [&](int site) {
    return run_.inventory.fabric->knows_cables() && sites_.can_fill_uplinks(site, sites_[site].ends);
  };
  std::map<int, Loads> by_pod;
  for (const LeafLoad& load : loads_) by_pod[sites_[load.from].pod].push_back(&load);
  std::map<std::pair<int, std::size_t>, Loads> alike;
  for (const auto& [pod, loads] : by_pod) {
    const bool is_own = run_.inventory.fabric->knows_cables() && sites_in(loads).size() > 2;
    for (const LeafLoad* load : loads)
      alike[{is_own ? pod : -1, fills(load->from) ? 0 : load->tasks.size()}].push_back(load);
  }
  for (auto& [key, loads] : alike) {
    const double least = 5 * noise_of(loads);
    const double usual = std::min(upper_quartile(loads), 1.0);
    Peers peers{std::move(loads), usual, {std::max(leaf_limits.warn, least)}};
    if (!routes_collide_) peers.limits.fail = std::max(*leaf_limits.fail, least);
    peers_.push_back(std::move(peers));
  }
}

void Uplinks::blame_leaves() {
  const auto as_component = [](int site) { return Component{.kind = ComponentKind::leaf, .index = site}; };
  Loads all;
  std::map<const LeafLoad*, const Peers*> peers_of;
  const auto loss_of = [&](const LeafLoad* load) {
    return 1 - load->best_share() / peers_of.at(load)->usual;
  };
  std::vector<Observation> observations;
  for (const Peers& peers : peers_) {
    for (const LeafLoad* load : peers.loads) {
      peers_of[all.emplace_back(load)] = &peers;
      Observation& seen = observations.emplace_back(Observation{.is_bad = loss_of(load) > peers.limits.warn});
      if (seen.is_bad) seen.route = {as_component(load->from), as_component(load->to)};
      // A load clears only a leaf that it filled.
      if (loss_of(load) < 0.75 * peers.limits.warn)
        std::ranges::transform(load->filled, std::back_inserter(seen.route), as_component);
    }
  }
  std::map<std::vector<Component>, Loads> by_leaves;
  for (const Blame& blame : localize(observations, Trouble::slowness)) {
    std::set<Component> leaves;
    for (const Component& site : blame.uncleared.empty() ? blame.components : blame.uncleared)
      leaves.insert(sites_.leaves_at(site.index).front());
    for (const std::size_t index : blame.observations)
      by_leaves[{leaves.begin(), leaves.end()}].push_back(all[index]);
  }
  for (auto& [leaves, loads] : by_leaves) {
    std::ranges::stable_sort(loads, std::greater{}, loss_of);
    const Peers& peers = *peers_of.at(loads.front());
    add_case(
        leaves, loads,
        peers.limits.fail && loss_of(loads.front()) > *peers.limits.fail ? Severity::fail : Severity::warn,
        leaves.size() == 1 ? "its uplinks carry less than other leaves' do"
                           : "the uplinks of one or more of these leaves carry less than others' do",
        peers.usual,
        "look for an uplink that is down, slow or counting errors, at both of its ends; no host needs "
        "draining");
  }
}

// A slow spine takes the same share from every leaf, and traffic cannot tell which spine it is.
void Uplinks::blame_spines(const Peers& peers) {
  Loads loads = peers.loads;
  std::erase_if(loads, [&](const LeafLoad* load) { return blamed_.contains(load); });
  // A slow NIC leaves room, which hides as much of a loss.
  const auto hiding = std::ranges::stable_partition(
      loads, [](const LeafLoad* load) { return load->expected >= 0.99 * load->nominal; });
  const std::span telling{loads.begin(), hiding.begin()};
  if (telling.empty()) return;
  // The load at the upper quartile stands for them all.
  std::ranges::sort(telling, {}, &LeafLoad::share);
  std::swap(telling.front(), telling[telling.size() * 3 / 4]);
  const double loss = 1 - loads.front()->best_share();
  if (loss <= spine_limits.warn) return;
  const std::set<int> sites = sites_in(loads);
  std::set<Component> switches;
  for (const int site : sites)
    std::ranges::copy(sites_.spines_above(site), std::inserter(switches, switches.end()));
  if (!blamed_spines_.insert(*switches.begin()).second) return;
  const Severity severity = loss > *spine_limits.fail && !routes_collide_ ? Severity::fail : Severity::warn;
  if (routes_collide_) {
    add_case({switches.begin(), switches.end()}, loads, severity,
             "flows between leaves collide, so that some get far less than others", 1,
             "this is what static routes do: check the subnet manager's routing engine, and that adaptive "
             "routing is on for this service level (NCCL_IB_SL)");
    return;
  }
  add_case({switches.begin(), switches.end()}, loads, severity,
           fmt::format("all {} leaves carry less to each other than their cables allow", sites.size()), 1,
           fmt::format("look for a spine that is down or slow{}, then at routing and congestion control; no "
                       "host needs draining",
                       sites.size() == 2 ? ", or an uplink of either leaf" : ""));
}

// The first load is the most telling.
void Uplinks::add_case(std::vector<Component> switches, const Loads& loads, Severity severity,
                       const std::string& cause, double usual, std::string fix) {
  const bool is_spine = switches.front().kind == ComponentKind::spine;
  const LeafLoad& shown = *loads.front();
  if (!shown.repeat) to_repeat_.push_back(shown.tasks.front());
  const auto name = [&](int site) { return place_of(run_.inventory, sites_.leaves_at(site).front()); };
  const double expected = shown.expected * usual;
  Case found{{.severity = run_.took || shown.repeat ? severity : Severity::warn,
              .kind = Kind::slow,
              .message = fmt::format("{}: {} from {} to {} reach {} GB/s together against {}, {:.1f}% less",
                                     cause, count_of(shown.tasks.size(), "flow"), name(shown.from),
                                     name(shown.to), format_value(shown.sum), format_value(expected),
                                     100 * (1 - shown.sum / expected)),
              .fix = std::move(fix),
              .results = shown.tasks,
              .measured = shown.sum,
              .expected = expected,
              .component = name_switches(run_.inventory, switches)}};
  Finding& finding = found.finding;
  finding.message += shown.repeat ? "; measured again: " + format_value(*shown.repeat * shown.expected)
                                  : "; it was not measured again";
  for (const int site : sites_in(loads)) {
    if (is_spine || std::ranges::binary_search(switches, sites_.leaves_at(site).front()))
      found.cut_off.insert(found.cut_off.end(), sites_[site].ends.begin(), sites_[site].ends.end());
  }
  std::ranges::sort(found.cut_off);
  finding.hosts = hosts_of(found.cut_off);
  for (const LeafLoad* load : loads) blamed_[load] = finding.severity;
  cases_.push_back(std::move(found));
}

}  // namespace shakedown::judge
