#include "judge/capacities.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "core/text.hpp"
#include "judge/cases.hpp"
#include "judge/nic_capacity.hpp"
#include "model/gpu_ends.hpp"
#include "model/gpu_specs.hpp"
#include "model/route.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

// A log shows no links, but this many modules of one model can only be a whole baseboard.
constexpr int gpus_on_a_baseboard = 8;

Capacity capacity_of_nvlinks(const Gpu& gpu, int links) {
  const double each_gb_per_s = gpu.compute_capability >= 100 ? 50 : gpu.compute_capability >= 70 ? 25 : 20;
  return {links * each_gb_per_s, count_of(static_cast<std::size_t>(links), "NVLink")};
}

// Nothing if any is unknown.
template <typename Items, typename Rate>
std::optional<Capacity> narrowest(const Items& items, Rate rate) {
  std::optional<Capacity> least;
  for (const auto& item : items) {
    std::optional<Capacity> capacity = rate(item);
    if (!capacity) return std::nullopt;
    if (!least || capacity->speed < least->speed) least = std::move(capacity);
  }
  return least;
}

// The slowest that any link above the GPU is built to run. A hop that carried more than that is a virtual
// one.
std::optional<PcieLink> narrowest_hop_above(const Gpu& gpu, const GpuEvidence& own) {
  std::optional<PcieLink> least = own.expected_link;
  for (const auto& [task, telemetry] : own.telemetry) {
    for (const PcieHop& hop : telemetry.hops) {
      const double speed = hop.capable.gb_per_s();
      if (least && hop.pci != gpu.pci && speed > own.best_host_copy_gb_per_s && speed < least->gb_per_s())
        least = hop.capable;
    }
  }
  return least;
}

Capacity rate_c2c(const C2cLinks& links) {
  return {.speed = links.up * links.gb_per_s,
          .name = count_of(static_cast<std::size_t>(links.up), "C2C link"),
          .is_c2c = true};
}

}  // namespace

Capacities::Capacities(const Evidence& evidence)
    : evidence_{evidence}, hosts_{evidence.run.inventory.hosts}, host_links_(hosts_.size()) {
  rate_host_links();
  classify_hosts();
}

// A hop that is narrow on one host and wide in the same slot of most others is a fault, not a design.
void Capacities::rate_host_links() {
  std::map<std::pair<std::string, int>, Majority<PcieLink>> slots;
  for (const bool counting : {true, false}) {
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      for (const Gpu& gpu : hosts_[host].gpus) {
        const GpuEvidence& own = evidence_.gpus[host].at(gpu.index);
        if (own.expected_c2c && own.expected_c2c->gb_per_s > 0)
          host_links_[host][gpu.index] = rate_c2c(*own.expected_c2c);
        std::optional<PcieLink> link = narrowest_hop_above(gpu, own);
        if (!link) continue;
        Majority<PcieLink>& slot = slots[{gpu.model, gpu.index}];
        if (counting) {
          slot.add(*link);
          continue;
        }
        if (slot.is_clear() && slot.winner()->gb_per_s() > link->gb_per_s()) link = slot.winner();
        const bool is_above = link->gb_per_s() < own.expected_link->gb_per_s();
        const bool may_hide_a_hop =
            gpu.bridges.size() > 1 && own.telemetry.empty() && !evidence_.run.info.options.telemetry;
        host_links_[host][gpu.index] = {
            .speed = link->gb_per_s(),
            .name = fmt::format(fmt::runtime(is_above ? "the PCIe {} hop above the GPU" : "PCIe {}"),
                                link->text()),
            .is_certain = !may_hide_a_hop};
      }
    }
  }
}

void Capacities::classify_hosts() {
  std::unordered_map<std::string, int> numbers;
  for (std::size_t index = 0; index < hosts_.size(); ++index) {
    const Host& host = hosts_[index];
    std::string traits = fmt::format("{}|{}", host.cpu_model, host.numa_nodes.size());
    for (const Gpu& gpu : host.gpus) {
      const GpuEvidence& own = evidence_.gpus[index].at(gpu.index);
      const Capacity link = host_link(index, gpu).value_or(Capacity{});
      traits += fmt::format("|{} {} {} {} {} {} {} {} {} {} {}", gpu.index, gpu.model, gpu.mig,
                            gpu.numa.value_or(-1), gpu.bridges.size(), link.name, link.is_certain,
                            own.before.hbm_gb_per_s.value_or(0), own.expected_nvlinks.value_or(0),
                            gpu.nic.value_or(-1), nic_share(index, gpu).value_or(Capacity{}).speed);
      for (const PeerLink& peer : gpu.peers) traits += peer.kind;
      for (const Gpu& other : host.gpus) traits += gpu.shares_switch_with(other) ? 's' : '-';
      for (const Nic& nic : host.nics) {
        if (gpu.nic == nic.index)
          traits += fmt::format("{}{}", gpu.shares_switch_with(nic), gpu.numa == nic.numa);
      }
    }
    for (const Nic& nic : host.nics) {
      const NicEnd end{index, nic.index};
      if (!nic.rdma) continue;
      traits += fmt::format("|{} {} {}", nic.index, traits_of(evidence_.run.inventory, end),
                            capacity_of(evidence_, end).value_or(Capacity{}).speed);
    }
    classes_.push_back(
        numbers.try_emplace(std::move(traits), static_cast<int>(numbers.size())).first->second);
  }
}

std::optional<Capacity> Capacities::host_link(std::size_t host, const Gpu& gpu) const {
  const auto found = host_links_[host].find(gpu.index);
  return found == host_links_[host].end() ? std::nullopt : std::optional{found->second};
}

// GPUs under one root port share its link.
std::optional<Capacity> Capacities::all_host_links(std::size_t host, const Gpus& gpus) const {
  std::optional<Capacity> link = narrowest(gpus, [&](const Gpu* gpu) { return host_link(host, *gpu); });
  if (!link) return std::nullopt;
  std::set<std::string> roots;
  for (const Gpu* gpu : gpus)
    roots.insert(link->is_c2c || gpu->bridges.empty() ? gpu->pci : gpu->bridges.front());
  link->speed *= static_cast<double>(roots.size());
  link->name = fmt::format("{} times {}", roots.size(), link->name);
  return link;
}

// Nothing unless NVLink joins every two of the GPUs.
std::optional<Capacity> Capacities::nvlinks(std::size_t host, const Gpus& gpus, const Rating& rating) const {
  return narrowest(gpus, [&](const Gpu* gpu) -> std::optional<Capacity> {
    std::optional<int> links;
    for (const Gpu* other : gpus) {
      if (other == gpu) continue;
      const PeerLink* link = gpu->link_to(other->index);
      const PeerLinkKind kind = link != nullptr ? kind_of(*link) : PeerLinkKind::unknown;
      if (kind == PeerLinkKind::pcie || (kind == PeerLinkKind::unknown && rating.ranks < gpus_on_a_baseboard))
        return std::nullopt;
      if (kind == PeerLinkKind::nvswitch) links = evidence_.gpus[host].at(gpu->index).expected_nvlinks;
      if (kind != PeerLinkKind::nvlink) continue;
      const int direct = direct_nvlinks(*link).value_or(0);
      links = rating.hop == Hop::peer_link ? std::min(links.value_or(direct), direct)
                                           : links.value_or(0) + direct;
    }
    if (links > 0) return capacity_of_nvlinks(*gpu, *links);
    const auto spec = spec_of(gpu->model);
    if (!spec || spec->nvlink_gb_per_s == 0) return std::nullopt;
    return Capacity{spec->nvlink_gb_per_s, fmt::format("the NVLinks of {}", spec->name)};
  });
}

std::optional<Capacity> Capacities::between_gpus(std::size_t host, const Gpus& gpus,
                                                 const Rating& rating) const {
  if (auto capacity = nvlinks(host, gpus, rating)) return capacity;
  std::optional<Capacity> link = narrowest(gpus, [&](const Gpu* gpu) { return host_link(host, *gpu); });
  if (link) link->on_nvlink = false;
  return link;
}

// A switch may join the GPU to its NIC below a narrow hop, so only their own links cap the port.
std::optional<Capacity> Capacities::nic_share(std::size_t host, const Gpu& gpu) const {
  if (!gpu.nic) return std::nullopt;
  const NicEvidence& nic = evidence_.nics[host].at(*gpu.nic);
  if (!nic.expected_gbit_per_s) return std::nullopt;
  Capacity port{*nic.expected_gbit_per_s / 8, fmt::format("a {} Gbit/s port", *nic.expected_gbit_per_s)};
  if (!nic.before.hops.empty() && nic.before.hops.back().capable.gb_per_s() > 0) {
    const PcieLink& link = nic.before.hops.back().capable;
    if (link.gb_per_s() < port.speed) port = {link.gb_per_s(), fmt::format("the NIC's PCIe {}", link.text())};
  }
  if (!gpu.extra_nics.empty()) {
    const std::size_t count = gpu.extra_nics.size() + 1;
    port = {port.speed * static_cast<double>(count), fmt::format("{} times {}", count, port.name)};
  }
  if (const auto sharers = std::ranges::count(hosts_[host].gpus, gpu.nic, &Gpu::nic); sharers > 1)
    port = {port.speed / static_cast<double>(sharers),
            fmt::format("{} that {} GPUs share", port.name, sharers)};
  const std::optional<PcieLink>& own = evidence_.gpus[host].at(gpu.index).expected_link;
  if (own && own->gb_per_s() < port.speed)
    return Capacity{own->gb_per_s(), fmt::format("the GPU's PCIe {}", own->text())};
  return port;
}

// A ring also passes from each GPU to the next inside the host.
std::optional<Capacity> Capacities::all_nics(std::size_t host, const Gpus& gpus, const Rating& rating) const {
  std::optional<Capacity> nics = narrowest(gpus, [&](const Gpu* gpu) { return nic_share(host, *gpu); });
  if (!nics || gpus.size() == 1) return nics;
  nics->speed *= static_cast<double>(gpus.size());
  nics->name = fmt::format("{} times {}", gpus.size(), nics->name);
  const std::optional<Capacity> inside = between_gpus(host, gpus, rating);
  return inside && inside->speed < nics->speed ? inside : nics;
}

std::optional<Capacity> Capacities::on_host(std::size_t host, const Gpus& gpus, const Rating& rating) const {
  if (gpus.empty() || gpus.front()->mig) return std::nullopt;
  const Gpu& gpu = *gpus.front();
  switch (rating.hop) {
    case Hop::gpu_memory: {
      const auto& rated = evidence_.gpus[host].at(gpu.index).before.hbm_gb_per_s;
      return rated ? std::optional{Capacity{*rated, "the GPU's memory"}} : std::nullopt;
    }
    case Hop::host_link:
      return host_link(host, gpu);
    case Hop::all_host_links:
      return all_host_links(host, gpus);
    case Hop::peer_link:
    case Hop::all_peer_links:
      return between_gpus(host, gpus, rating);
    case Hop::nic:
      return narrowest(gpus, [&](const Gpu* each) { return nic_share(host, *each); });
    case Hop::all_nics:
      return all_nics(host, gpus, rating);
    case Hop::arithmetic: {
      const auto spec = spec_of(gpu.model);
      if (!spec || spec->peak(rating.arithmetic) == 0) return std::nullopt;
      return Capacity{spec->peak(rating.arithmetic), fmt::format("the datasheet's peak for {}", spec->name),
                      !spec->is_card()};
    }
    default:
      return std::nullopt;
  }
}

bool Capacities::is_on_nvlink(const Task& task, const Rating& rating) const {
  return std::ranges::all_of(task.hosts, [&](std::size_t host) {
    const Gpus gpus = gpus_in(task, hosts_[host]);
    return gpus.size() == 1 || nvlinks(host, gpus, rating);
  });
}

std::optional<Capacity> Capacities::of(const Task& task, const Rating& rating) const {
  if (rating.hop == Hop::port)
    return narrowest(nic_ends(task), [&](const NicEnd& end) { return capacity_of(evidence_, end); });
  if (is_between_trays(task)) {
    return narrowest(gpu_ends(task), [&](const Component& end) -> std::optional<Capacity> {
      const Gpu* gpu = hosts_[end.host].find_gpu(end.index);
      if (gpu == nullptr) return std::nullopt;
      const int links = evidence_.gpus[end.host].at(end.index).expected_nvlinks.value_or(0);
      if (links == 0) return std::nullopt;
      return capacity_of_nvlinks(*gpu, links);
    });
  }
  std::optional<Capacity> capacity = narrowest(
      task.hosts, [&](std::size_t host) { return on_host(host, gpus_in(task, hosts_[host]), rating); });
  if (capacity && task.hosts.size() > 1) capacity->on_nvlink = is_on_nvlink(task, rating);
  return capacity;
}

}  // namespace shakedown::judge
