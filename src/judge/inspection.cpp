#include "judge/inspection.hpp"

#include <fmt/core.h>

#include <cmath>

namespace shakedown::judge {

Case& Inspection::add(const Component& part, Severity severity, Kind kind, std::string message,
                      std::string fix) {
  Finding finding{.severity = severity, .kind = kind, .message = std::move(message), .fix = std::move(fix)};
  if (part != whole_run) {
    finding.host = part.host;
    finding.part = label_of(part);
  }
  return cases.emplace_back(Case{std::move(finding)});
}

void Inspection::doubt_unreadable(const Rule& rule, const Component& part) {
  log.skip(rule, part, Gap::unreadable);
  add(part, Severity::warn, Kind::setup,
      fmt::format("the order states the {}, which could not be read", rule.name),
      "run again outside any VM or container that hides it, or check it by hand and take it out of the order")
      .in_doubt = {part.host};
}

Case& GpuInspection::add(Severity severity, Kind kind, std::string message, std::string fix,
                         std::vector<std::size_t> results, std::set<Resource> explains) const {
  Case& found = all.add(part, severity, kind, std::move(message), std::move(fix));
  found.finding.results = std::move(results);
  found.explains = std::move(explains);
  return found;
}

std::string gpu_model_of(const Host& host) {
  Majority<std::string> models;
  for (const Gpu& gpu : host.gpus) models.add(gpu.model);
  return models.winner().value_or("");
}

Rule error_rate_rule(Seconds elapsed, std::string name, std::optional<double> stated, double least,
                     double per_hour) {
  const double hours = elapsed / std::chrono::hours{1};
  return {std::move(name), Bound::at_most, stated.value_or(std::max(least, std::round(per_hour * hours))),
          "errors",
          stated ? from_the_order : fmt::format("{:.0f} an hour, but at least {:.0f}", per_hour, least)};
}

std::string describe_bad_hop(const std::vector<PcieHop>& hops, const std::string& device,
                             const PcieLink& needed, double carried_gb_per_s) {
  for (const PcieHop& hop : hops) {
    const double speed = hop.now.gb_per_s();
    if (hop.pci == device || speed >= hop.capable.gb_per_s() || speed >= needed.gb_per_s() ||
        speed < carried_gb_per_s)
      continue;
    return fmt::format("the link above PCIe bridge {} runs {}, and could run {}", hop.pci, hop.now.text(),
                       hop.capable.text());
  }
  return "";
}

}  // namespace shakedown::judge
