#include <fmt/core.h>

#include "judge/inspection.hpp"
#include "judge/order_names.hpp"

namespace shakedown::judge {
namespace {

// A model on more than this share of like hosts is a second kind of host, not a wrong delivery.
constexpr double largest_share_of_strays = 0.1;

// The hosts that differ in nothing but their GPUs' models.
struct LikeHosts {
  std::size_t hosts = 0;
  std::size_t gpus = 0;
  Majority<std::string> models;
  std::map<std::vector<std::string>, std::size_t> hosts_by_lineup;
};

std::vector<std::string> lineup_of(const std::vector<const Gpu*>& gpus) {
  std::vector<std::string> models;
  models.reserve(gpus.size());
  for (const Gpu* gpu : gpus) models.push_back(gpu->model);
  return models;
}

// Returns the whole GPUs that the order has nothing against.
std::vector<const Gpu*> check_against_order(Inspection& inspection, std::size_t host) {
  const std::string& ordered = inspection.order.gpu_model;
  const Rule rule{.name = "GPU model", .source = fmt::format("{}: {}", from_the_order, ordered)};
  std::vector<const Gpu*> accepted;
  for (const Gpu& gpu : inspection.hosts[host].gpus) {
    const Component part = part_of(host, ComponentKind::gpu, gpu.index);
    if (!ordered.empty() && inspection.log.mismatches(rule, part, !is_ordered_model(ordered, gpu.model))) {
      inspection
          .add(part, Severity::fail, Kind::missing,
               fmt::format("this is {}, and {} was ordered", gpu.model, ordered),
               "check the delivery, or --expect")
          .explains = every_resource;
    } else if (!gpu.mig) {
      accepted.push_back(&gpu);
    } else if (ordered.empty()) {
      inspection.log.skip(rule, part, Gap::mig_slice);
    }
  }
  return accepted;
}

struct Usual {
  std::string model;  // Empty if the host is as it is meant to be.
  Outcome of_others = Outcome::warn;
};

Usual usual_for(const std::vector<std::string>& lineup, const LikeHosts& like) {
  const auto twins = static_cast<double>(like.hosts_by_lineup.at(lineup));
  const auto hosts = static_cast<double>(like.hosts);
  Majority<std::string> own;
  for (const std::string& model : lineup) own.add(model);
  const std::string in_fleet = like.models.is_clear() ? *like.models.winner() : "";
  // A whole host of another model may have been bought so, and only warns.
  if (std::count(lineup.begin(), lineup.end(), lineup.front()) == std::ssize(lineup))
    return {twins <= std::max(1.0, largest_share_of_strays * hosts) ? in_fleet : ""};
  if (twins > 1 && 2 * twins > hosts) return {};
  if (std::count(lineup.begin(), lineup.end(), in_fleet) > 0) return {in_fleet, Outcome::fail};
  return {*own.winner(), own.is_clear() ? Outcome::fail : Outcome::warn};
}

void check_against_peers(Inspection& inspection, std::size_t host, const std::vector<const Gpu*>& gpus,
                         const LikeHosts& like) {
  const Rule rule{.name = "GPU model", .source = "the other GPUs of its host, and of its peers"};
  const Usual usual = usual_for(lineup_of(gpus), like);
  for (const Gpu* gpu : gpus) {
    const Component part = part_of(host, ComponentKind::gpu, gpu->index);
    if (like.gpus == 1) {
      if (inspection.order.gpu_model.empty()) inspection.log.skip(rule, part, Gap::no_peers);
      continue;
    }
    const bool differs = !usual.model.empty() && gpu->model != usual.model;
    inspection.log.record(rule, part, 0, differs ? usual.of_others : Outcome::pass);
    if (!differs) continue;
    const bool fails = usual.of_others == Outcome::fail;
    Case& found =
        inspection.add(part, fails ? Severity::fail : Severity::warn, Kind::missing,
                       fmt::format("this is {}, where its peers are {}", gpu->model, usual.model),
                       "check the delivery; if the mix is intended, test each model in a run of its own");
    if (fails) found.explains = every_resource;
  }
}

}  // namespace

void inspect_gpu_models(Inspection& inspection) {
  const std::vector<Host>& hosts = inspection.hosts;
  std::map<std::pair<std::string, std::size_t>, LikeHosts> by_kind;
  const auto like = [&](const Host& host) -> LikeHosts& {
    return by_kind[{host.cpu_model, host.gpus.size() + host.unseen_gpus.size()}];
  };
  std::vector<std::vector<const Gpu*>> accepted;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const std::vector<const Gpu*>& gpus = accepted.emplace_back(check_against_order(inspection, host));
    if (gpus.empty()) continue;
    LikeHosts& group = like(hosts[host]);
    ++group.hosts;
    ++group.hosts_by_lineup[lineup_of(gpus)];
    group.gpus += gpus.size();
    for (const Gpu* gpu : gpus) group.models.add(gpu->model);
  }
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    if (!accepted[host].empty()) check_against_peers(inspection, host, accepted[host], like(hosts[host]));
  }
}

}  // namespace shakedown::judge
