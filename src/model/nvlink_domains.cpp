#include "model/nvlink_domains.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "model/gpu_ends.hpp"
#include "model/result_readings.hpp"
#include "model/transports.hpp"

namespace shakedown {
namespace {

using Cause = StrayGpus::Cause;
using States = std::map<Component, GpuState>;

// NVML's numbers for a fabric's state, and for its status.
constexpr int completed = 3;
constexpr int not_supported = 3;

// A search of the text spares other fleets the parsing of every GPU's readings.
bool seems_to_be_in_a_rack(const Gpu& gpu) {
  const std::string_view text = gpu.facts.text();
  const auto has_words_for = [&](std::string_view key) {
    const std::size_t at = text.find(key);
    return at != std::string_view::npos && !text.substr(at + key.size()).starts_with('"');
  };
  // A GPU that has not joined its fabric may not know its cluster.
  return has_words_for(R"("cluster":")") ||
         (has_words_for(R"("chassis_serial":")") && text.find(R"("state":3)") == std::string_view::npos);
}

bool is_registered(const NvlinkFabric& fabric) { return fabric.state == completed && fabric.status == 0; }

bool has_joined(const GpuState& state) {
  return state.fabric && is_registered(*state.fabric) && !state.fabric->cluster.empty();
}

// Those of every GPU whose model is in a rack somewhere in the run.
States states_of_candidates(const Inventory& inventory) {
  std::set<std::string_view> models;
  for (const Host& host : inventory.hosts) {
    for (const Gpu& gpu : host.gpus) {
      if (seems_to_be_in_a_rack(gpu)) models.insert(gpu.model);
    }
  }
  States states;
  for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
    for (const Gpu& gpu : inventory.hosts[host].gpus) {
      if (models.contains(gpu.model) && !gpu.mig)
        states[part_of(host, ComponentKind::gpu, gpu.index)] = state_of(gpu);
    }
  }
  return states;
}

std::string chassis_of(const GpuState& state) { return state.place ? state.place->chassis_serial : ""; }

// The largest domain of the GPU's cluster, or else of its chassis.
std::optional<std::size_t> domain_of_rack(const std::vector<NvlinkDomain>& domains, const States& states,
                                          const GpuState& own) {
  std::optional<std::size_t> largest;
  for (std::size_t index = 0; index < domains.size(); ++index) {
    const auto& [host, gpus] = *domains[index].gpus.begin();
    const std::string chassis = chassis_of(states.at(part_of(host, ComponentKind::gpu, gpus.front())));
    const bool is_its =
        domains[index].cluster == own.fabric->cluster || (!chassis.empty() && chassis == chassis_of(own));
    if (is_its && (!largest || domains[index].gpus.size() > domains[*largest].gpus.size())) largest = index;
  }
  return largest;
}

}  // namespace

std::string NvlinkDomain::name() const { return fmt::format("{}.{}", cluster, clique); }

std::vector<std::size_t> NvlinkDomain::hosts() const {
  std::vector<std::size_t> found;
  found.reserve(gpus.size());
  for (const auto& [host, own] : gpus) found.push_back(host);
  return found;
}

std::string StrayGpus::reason() const {
  constexpr std::array reasons{
      "its NVLink domain could not be read. Fix: check that `nvidia-smi -q` shows its ClusterUUID to the job",
      "it has not joined the NVLink fabric. Fix: check the Fabric lines of `nvidia-smi -q`",
      "it is outside its rack's NVLink domain. Fix: see the finding on it",
      "no other host of its rack is in its NVLink clique. Fix: put them in one NVLink partition",
      "no other host of this run is in its NVLink domain"};
  return reasons.at(static_cast<std::size_t>(cause));
}

NvlinkDomains::NvlinkDomains(const Inventory& inventory) {
  const States states = states_of_candidates(inventory);
  are_possible_ = !states.empty();
  if (!are_possible_) return;
  std::map<std::pair<std::string, unsigned>, NvlinkDomain> cliques;
  for (const auto& [gpu, state] : states) {
    if (!has_joined(state)) continue;
    const NvlinkFabric& fabric = *state.fabric;
    cliques.try_emplace({fabric.cluster, fabric.clique}, NvlinkDomain{fabric.cluster, fabric.clique})
        .first->second.gpus[gpu.host]
        .push_back(gpu.index);
  }
  for (auto& [key, domain] : cliques) {
    if (domain.gpus.size() < 2) continue;
    for (const auto& [host, gpus] : domain.gpus) {
      const std::optional<std::size_t> other = of(host);
      if (!other || gpus.size() > domains_[*other].gpus.at(host).size())
        domain_of_host_[host] = domains_.size();
    }
    domains_.push_back(std::move(domain));
  }
  find_strays(inventory, states);
  is_off_in_nccl_ = std::ranges::any_of(inventory.ranks, [](const Rank& rank) {
    const auto found = rank.settings.find("NCCL_MNNVL_ENABLE");
    return found != rank.settings.end() && found->second == "0";
  });
}

void NvlinkDomains::find_strays(const Inventory& inventory, const States& states) {
  if (inventory.hosts.size() < 2) return;
  std::set<Component> members;
  for (const NvlinkDomain& domain : domains_) {
    for (const auto& [host, gpus] : domain.gpus) {
      for (const int gpu : gpus) members.insert(part_of(host, ComponentKind::gpu, gpu));
    }
  }
  std::map<std::string, std::set<std::size_t>> hosts_in_cluster;
  for (const auto& [gpu, state] : states) {
    if (has_joined(state)) hosts_in_cluster[state.fabric->cluster].insert(gpu.host);
  }
  std::map<std::pair<std::size_t, Cause>, StrayGpus> found;
  for (const auto& [gpu, state] : states) {
    if (members.contains(gpu)) continue;
    const bool is_waiting =
        state.fabric && !is_registered(*state.fabric) && state.fabric->status != not_supported;
    StrayGpus stray{gpu.host, is_waiting ? Cause::not_ready : Cause::unread};
    if (has_joined(state)) {
      stray.fabric = *state.fabric;
      stray.domain = domain_of_rack(domains_, states, state);
      stray.cause = stray.domain                                        ? Cause::outside_its_racks_domain
                    : hosts_in_cluster[stray.fabric.cluster].size() > 1 ? Cause::no_domain_in_its_rack
                                                                        : Cause::alone_from_its_rack;
    }
    // Where no hosts are joined, a cluster may be no more than one host's own switches.
    if (domains_.empty() && (stray.cause == Cause::alone_from_its_rack || stray.cause == Cause::unread))
      continue;
    found.try_emplace({stray.host, stray.cause}, stray).first->second.gpus.push_back(gpu.index);
  }
  for (auto& [key, stray] : found) strays_.push_back(std::move(stray));
}

std::optional<std::size_t> NvlinkDomains::of(std::size_t host) const {
  const auto found = domain_of_host_.find(host);
  return found == domain_of_host_.end() ? std::nullopt : std::optional{found->second};
}

std::string NvlinkDomains::division_of(const std::vector<std::size_t>& hosts) const {
  if (domains_.empty()) return "";
  std::map<std::size_t, std::size_t> counts;
  for (const std::size_t host : hosts) ++counts[of(host).value_or(domains_.size() + host)];
  if (counts.size() == hosts.size()) return "";
  std::multiset<std::size_t, std::greater<>> sizes;
  for (const auto& [domain, count] : counts) sizes.insert(count);
  std::vector<std::string> words;
  words.reserve(sizes.size());
  for (const std::size_t size : sizes) words.push_back(std::to_string(size));
  return join(words, "+");
}

bool NvlinkDomains::could_carry(const Task& task) const {
  if (task.test->execution != Execution::worker_per_gpu || task.test->resource != Resource::network)
    return false;
  const std::optional<std::size_t> domain = of(task.hosts.front());
  return domain && std::ranges::all_of(task.hosts, [&](std::size_t host) { return of(host) == domain; });
}

bool NvlinkDomains::carried(const Task& task, const Result& result) const {
  return is_between_trays(task) ||
         (could_carry(task) && !is_off_in_nccl_ && !transport_of(result).uses_the_network);
}

}  // namespace shakedown
