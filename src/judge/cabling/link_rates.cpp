// Each link should run as wide and as fast as those that do the same job.

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/cabling/wiring.hpp"

namespace shakedown::judge {
namespace {

constexpr const char* reseat =
    "reseat the cable at both ends and replace it if the link stays so; then dump the fabric again";

using Cables = std::vector<std::size_t>;

// Links that should be alike.
struct Peers {
  std::size_t fewest = 2;  // For a comparison.
  bool is_sure = true;     // Otherwise a link may differ from them by design.
  std::map<double, std::size_t> counts;
  std::map<double, std::size_t> examples;
  std::size_t size = 0;
};

std::string rate_text(const Cable& cable) { return fmt::format("{}x{}", cable.width, cable.speed); }

class RateChecker {
 public:
  RateChecker(const Wiring& wiring, const Evidence& evidence)
      : wiring_{wiring}, fabric_{wiring.fabric}, evidence_{evidence}, peers_of_(fabric_.cables.size()) {}

  CablingSurvey survey() {
    std::vector<std::vector<Peers*>> choices(fabric_.cables.size());
    for (std::size_t cable = 0; cable < choices.size(); ++cable) {
      const double rate = fabric_.cables[cable].gbit_per_s();
      if (rate > 0) choices[cable] = possible_peers(cable);
      for (Peers* peers : choices[cable]) ++peers->counts[rate], ++peers->size, peers->examples[rate] = cable;
    }
    for (std::size_t cable = 0; cable < choices.size(); ++cable) {
      const auto peers =
          std::ranges::find_if(choices[cable], [](const Peers* one) { return one->size >= one->fewest; });
      // A named host with no like is another kind of node, but no design uses one lane of four.
      if (peers == choices[cable].end() ||
          (*peers == choices[cable].back() && wiring_.owner_of(cable) != nullptr &&
           fabric_.cables[cable].width > 1)) {
        const Cable& wire = fabric_.cables[cable];
        survey_.without_peers.push_back(wire.from_adapter ? adapter_name(fabric_.adapters[wire.from])
                                                          : cable_name(fabric_, cable));
        continue;
      }
      ++survey_.count;
      if (fabric_.cables[cable].gbit_per_s() < usual_of((*peers)->counts)) peers_of_[cable] = *peers;
    }
    for (std::size_t at = 0; at < fabric_.switches.size(); ++at) look_at_switch(at);
    for (std::size_t cable = 0; cable < choices.size(); ++cable) {
      if (peers_of_[cable] != nullptr) report_cable(cable);
    }
    return std::move(survey_);
  }

 private:
  // The closest first. Switches of another generation have another number of ports.
  std::vector<Peers*> possible_peers(std::size_t index) {
    const Cable& cable = fabric_.cables[index];
    const int ports = fabric_.switches[cable.to].ports;
    const auto group = [&](const std::string& key, std::size_t fewest, bool is_sure) {
      return &groups_.try_emplace(key, Peers{fewest, is_sure}).first->second;
    };
    if (!cable.from_adapter) {
      const Switch& below = fabric_.switches[cable.from];
      return {group(fmt::format("tier {} {} {}", below.level, below.ports, ports), 2, true)};
    }
    Peers* on_leaf = group(fmt::format("leaf {}", cable.to), 3, false);
    const WiredHost* host = wiring_.owner_of(index);
    if (host == nullptr) return {on_leaf};
    const std::string position = wiring_.position_of(index);
    std::vector<Peers*> choices{
        group(fmt::format("family {} {} {} {}", ports, host->build, position, host->family), 3, true)};
    // Only GPU hosts have so many adapters, so their names do not matter.
    if (host->cables.size() >= 3)
      choices.push_back(group(fmt::format("build {} {} {}", ports, host->build, position), 3, true));
    choices.push_back(group(fmt::format("mates {} {} {}", cable.to, position, host->family), 2, false));
    choices.push_back(on_leaf);
    return choices;
  }

  const Cable& model_for(std::size_t cable) const {
    return fabric_.cables[peers_of_[cable]->examples.at(usual_of(peers_of_[cable]->counts))];
  }

  // Whether there are several, and all run at the same low rate.
  bool are_all_low(const Cables& cables) const {
    return cables.size() > 1 && std::ranges::all_of(cables, [&](std::size_t cable) {
             return peers_of_[cable] != nullptr &&
                    rate_text(fabric_.cables[cable]) == rate_text(fabric_.cables[cables.front()]);
           });
  }

  void look_at_switch(std::size_t at) {
    const Cables& adapters = wiring_.map.adapter_cables(at);
    const Cables& uplinks = wiring_.map.uplinks(at);
    if (are_all_low(uplinks)) {
      const double rate = fabric_.cables[uplinks.front()].gbit_per_s();
      const auto is_faster = [&](std::size_t cable) { return fabric_.cables[cable].gbit_per_s() > rate; };
      const bool holds_back = std::ranges::any_of(adapters, is_faster) ||
                              std::ranges::any_of(wiring_.map.downlinks(at), is_faster);
      report_switch(at, uplinks, "uplinks", holds_back ? Severity::fail : Severity::warn);
    }
    if (are_all_low(wiring_.map.downlinks(at)))
      report_switch(at, wiring_.map.downlinks(at), "downlinks", Severity::fail);
    if (are_all_low(adapters)) report_switch(at, adapters, "links to hosts", Severity::warn);
  }

  void report_switch(std::size_t at, const Cables& cables, std::string_view what, Severity severity) {
    survey_.faults.push_back(
        {severity, Kind::link_state, named_component(fabric_, switch_component(fabric_, at)),
         fmt::format("all {} of its {} run at {}, and their peers at {}", cables.size(), what,
                     rate_text(fabric_.cables[cables.front()]), rate_text(model_for(cables.front()))),
         "unless the design says so, check the switch's port settings and the type of these cables",
         wiring_.map.hosts_under(at)});
    for (const std::size_t cable : cables) peers_of_[cable] = nullptr;
  }

  // The run read the port later than the dump did.
  bool has_recovered(const Cable& cable, double expected) const {
    if (!cable.from_adapter) return false;
    const Adapter& adapter = fabric_.adapters[cable.from];
    if (!adapter.host || !adapter.nic) return false;
    const auto nic = evidence_.nics[*adapter.host].find(*adapter.nic);
    return nic != evidence_.nics[*adapter.host].end() && nic->second.before.gbit_per_s >= expected;
  }

  void report_cable(std::size_t index) {
    const Cable& cable = fabric_.cables[index];
    const Peers& peers = *peers_of_[index];
    const Cable& model = model_for(index);
    const bool is_sure = peers.is_sure || (cable.width == 1 && model.width > 1);
    // Several unknown adapters at one lower rate are another kind of node.
    if (!is_sure && peers.counts.at(cable.gbit_per_s()) > 2) return;
    CablingFault fault{is_sure ? Severity::fail : Severity::warn,
                       Kind::link_state,
                       named_component(fabric_, cable_component(index)),
                       fmt::format("it runs at {} ({:g} Gb/s), and {} at {} ({:g} Gb/s)", rate_text(cable),
                                   cable.gbit_per_s(), is_sure ? "its peers" : "others on that switch",
                                   rate_text(model), model.gbit_per_s()),
                       fmt::format("{}{}", is_sure ? "" : "unless it is a slower adapter, ", reseat),
                       wiring_.users_of(index),
                       cable.from_adapter};
    if (has_recovered(cable, model.gbit_per_s())) {
      fault.severity = Severity::warn;
      fault.message += ". That is from the dump; during the run the port was at full speed";
      fault.fix = "dump the fabric again";
    }
    survey_.faults.push_back(std::move(fault));
  }

  const Wiring& wiring_;
  const Fabric& fabric_;
  const Evidence& evidence_;
  std::map<std::string, Peers> groups_;
  std::vector<const Peers*> peers_of_;  // Of each link that is below them, until it is reported.
  CablingSurvey survey_{"width and speed of each cable", "its peers in the dump"};
};

}  // namespace

CablingSurvey survey_link_rates(const Wiring& wiring, const Evidence& evidence) {
  return RateChecker{wiring, evidence}.survey();
}

}  // namespace shakedown::judge
