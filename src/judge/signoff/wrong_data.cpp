#include "judge/signoff/wrong_data.hpp"

#include <fmt/core.h>

#include "judge/faults.hpp"
#include "model/suspects.hpp"

namespace shakedown::judge {
namespace {

std::vector<Finding> wrong_data_in(const Run& run) {
  Cases cases;
  trace_faults(run, cases);
  std::vector<Finding> findings;
  for (Case& found : cases) {
    if (found.finding.kind == Kind::corrupt) findings.push_back(std::move(found.finding));
  }
  return findings;
}

std::optional<std::size_t> sole_host(const Finding& finding) {
  return finding.peer ? std::nullopt : finding.host;
}

}  // namespace

void WrongDataRecord::add(const PlacedRun& placed) {
  const Inventory& inventory = placed.run.inventory;
  for (const Finding& found : wrong_data_in(placed.run)) {
    Sighting& sighting = sightings_.emplace_back(Sighting{
        {Severity::fail, Kind::corrupt, {}, found.part, {}, found.message, found.fix}, placed.reach.name});
    if (sole_host(found)) sighting.finding.host = placed.hosts[*found.host].id;
    for (const Component& device : devices_accused_by(placed.run, found)) {
      sighting.accused.push_back({part_of(placed.hosts[device.host].id, device.kind, device.index),
                                  identity_of(inventory, device), place_of(inventory, device)});
    }
  }
}

std::optional<Finding> WrongDataRecord::follow(const Sighting& sighting, const Delivery& delivery) {
  Finding finding = sighting.finding;
  const auto find = [&](const Accused& one) { return delivery.find(one.slot, one.identity); };
  if (sighting.accused.size() == 1) {
    const Accused& culprit = sighting.accused.front();
    const std::optional<Component> now = find(culprit);
    if (!now) return std::nullopt;
    finding.host = now->host;
    finding.part = label_of(*now);
    finding.message = fmt::format("{} has not been replaced since {}, where as {} it gave {}",
                                  culprit.identity.empty() ? "as far as can be seen, it" : culprit.identity,
                                  sighting.run, culprit.place, finding.message);
    return finding;
  }
  finding.message = fmt::format("{} had {}", sighting.run, finding.message);
  const auto is_there = [&](const Accused& one) { return find(one).has_value(); };
  if (!sighting.accused.empty() && std::ranges::all_of(sighting.accused, is_there)) {
    finding.message += "; none of the suspects has been replaced";
    finding.fix = "soak the suspects until one shows itself, and replace it; a clean run does not clear them";
  } else {
    // Nothing can show that a DIMM was changed, a setting mended or the right suspect replaced.
    finding.severity = Severity::warn;
    finding.fix = "check that its cause was found and removed, since it was traced to no one GPU or NIC";
  }
  return finding;
}

std::vector<Finding> WrongDataRecord::findings(const Run& joined, const Delivery& delivery,
                                               const std::vector<std::size_t>& index_of) const {
  std::map<std::pair<std::optional<std::size_t>, std::string>, Severity> known;
  for (const Finding& finding : wrong_data_in(joined))
    known[{sole_host(finding), finding.part}] = Severity::fail;
  std::vector<Finding> findings;
  for (const Sighting& sighting : sightings_) {
    std::optional<Finding> finding = follow(sighting, delivery);
    if (!finding) continue;
    if (finding->host) finding->host = index_of[*finding->host];
    const auto [gravest, is_new] = known.try_emplace({finding->host, finding->part}, finding->severity);
    if (!is_new && gravest->second >= finding->severity) continue;
    gravest->second = finding->severity;
    findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace shakedown::judge
