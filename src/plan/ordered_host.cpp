#include "plan/ordered_host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/c2c.hpp"
#include "model/readings.hpp"
#include "model/serialize.hpp"

namespace shakedown::plan {
namespace {

constexpr int most_devices = 64;
constexpr int most_cores = 4096;

// The usual build of a GPU in a training host.
struct UsualGpu {
  std::string_view word;
  std::string_view name;  // As the driver gives it, for the socketed part.
  int compute_capability = 0;
  double memory_gib = 80;
  std::optional<double> hbm_gb_per_s;
  std::optional<int> max_sm_mhz;
  int pcie_generation = 5;
  int nvlinks = 0;
  int per_host = 8;
  bool is_in_a_rack = false;  // Its NVLink switches serve many hosts.
};

constexpr UsualGpu usual_gpus[] = {
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 80, 2039, 1410, 4, 12},
    {"a100", "NVIDIA A100-SXM4-40GB", 80, 40, 1555, 1410, 4, 12},
    {"h100", "NVIDIA H100 80GB HBM3", 90, 80, 3352.32, 1980, 5, 18},
    {"h200", "NVIDIA H200", 90, 141, 4814.3, 1980, 5, 18},
    {"b200", "NVIDIA B200", 100, 180, 7672, std::nullopt, 5, 18},
    {"gh200", "NVIDIA GH200 480GB", 90, 96, 4022.8, 1980, 5, 0, 1},
    {"gb200", "NVIDIA GB200", 100, 186, 7928, std::nullopt, 5, 18, 4, true},
    {"gb300", "NVIDIA GB300", 103, 279, 7928, std::nullopt, 5, 18, 4, true},
};

// A card, or a part with other memory, shares only its architecture with the usual one.
UsualGpu usual_gpu(const HostOrder& order) {
  const std::string model = lower_case(order.gpu_model);
  UsualGpu relative;
  for (const UsualGpu& gpu : usual_gpus) {
    if (model.find(gpu.word) == std::string::npos) continue;
    const bool is_named = std::ranges::all_of(split(model, ' '), [&](std::string_view word) {
      return word == "sxm" || lower_case(gpu.name).find(word) != std::string::npos;
    });
    const double memory_share = order.gpu_memory_gib.value_or(gpu.memory_gib) / gpu.memory_gib;
    if (is_named && std::abs(memory_share - 1) < 0.1) return gpu;
    relative = {.compute_capability = gpu.compute_capability,
                .pcie_generation = gpu.pcie_generation,
                .per_host = gpu.per_host};
  }
  return relative;
}

Bytes gibibytes(double count) { return static_cast<Bytes>(count * static_cast<double>(GiB)); }

class Builder {
 public:
  explicit Builder(const HostOrder& order)
      : order_{order}, usual_{usual_gpu(order)}, c2c_{c2c_of_model(order.gpu_model)} {}

  OrderedHost build() && {
    const int gpus = stated(order_.gpus, c2c_ ? std::min(usual_.per_host, 4) : usual_.per_host, "{} GPUs");
    const int nics = stated(order_.nics, gpus, "{} RDMA NICs");
    if (std::max(gpus, nics) > most_devices) {
      throw UsageError{fmt::format("the order has more than {} GPUs or NICs in a host", most_devices),
                       "check gpus_per_host and nics_per_host, or plan from a real host with --topology"};
    }
    if (c2c_) {
      constexpr int c2c_links_of_a_grace = 10;
      switches_ = gpus;
      add_numa_nodes(std::max(1, gpus * c2c_->fitted / c2c_links_of_a_grace), 72, 480);
    } else {
      link_ = {stated(order_.pcie_generation, usual_.pcie_generation, "PCIe Gen{}"),
               stated(order_.pcie_width, 16, "PCIe x{}")};
      switches_ = nics > 0 ? std::min(gpus, nics) : gpus;
      const int nodes = std::min(switches_, 2);
      add_numa_nodes(nodes, 48, 1024.0 / nodes);
    }
    add_gpus(gpus);
    add_nics(nics, gpus);
    return std::move(host_);
  }

 private:
  template <typename Value>
  Value stated(const std::optional<Value>& value, Value usual, const char* words) {
    if (!value) host_.assumed.push_back(fmt::format(fmt::runtime(words), usual));
    return value.value_or(usual);
  }

  // GPUs and NICs are spread evenly over the PCIe switches, and those over the NUMA nodes. Grace gives each a
  // root port of its own.
  PciDevice device(int index, int count, int slot) const {
    const int bridge = index * switches_ / count;
    // A root port, and below it a switch's two ports. Grace has no switches.
    std::vector bridges{fmt::format("{:04x}:00:{:02x}.0", bridge, c2c_ ? slot : 0)};
    if (!c2c_)
      bridges.insert(bridges.end(), {fmt::format("{:04x}:f0:00.0", bridge),
                                     fmt::format("{:04x}:f1:{:02x}.{}", bridge, index % 32, slot)});
    return {.index = index,
            .pci = fmt::format("{:04x}:{:02x}:00.0", bridge, 1 + slot * most_devices + index),
            .numa = bridge * static_cast<int>(host_.machine.numa_nodes.size()) / switches_,
            .link_gb_per_s = link_.gb_per_s(),
            .bridges = std::move(bridges)};
  }

  void add_numa_nodes(int nodes, int usual_cores, double usual_gib) {
    host_.assumed.push_back(count_of(static_cast<std::size_t>(nodes), "NUMA node"));
    const int cores =
        std::clamp(stated(order_.cores, usual_cores * nodes, "{} cores"), nodes, most_cores) / nodes;
    for (int id = 0; id < nodes; ++id) {
      NumaNode node{.id = id,
                    .memory = gibibytes(order_.memory_gib.value_or(usual_gib * nodes) / nodes),
                    .holds_host_memory = true,
                    .package = id};
      for (int core = 0; core < cores; ++core) node.cores.push_back({id * cores + core});
      for (int step = 1; step < nodes; ++step) node.neighbours.push_back((id + step) % nodes);
      host_.machine.numa_nodes.push_back(std::move(node));
    }
  }

  void add_gpus(int count) {
    const std::string model{!usual_.name.empty() ? usual_.name : std::string_view{order_.gpu_model}};
    if (model != order_.gpu_model) host_.assumed.push_back(model);
    const int nvlinks =
        count == 1 ? order_.nvlinks.value_or(0) : stated(order_.nvlinks, usual_.nvlinks, "{} NVLinks");
    GpuState state{.link_capable = link_,
                   .nvlinks_up = nvlinks,
                   .nvlinks_fitted = nvlinks,
                   .hbm_gb_per_s = usual_.hbm_gb_per_s,
                   .max_sm_mhz = usual_.max_sm_mhz,
                   .c2c = c2c_};
    if (usual_.is_in_a_rack) {
      host_.assumed.emplace_back("one NVLink domain");
      state.fabric = NvlinkFabric{.state = 3, .cluster = "the order's"};
    }
    for (int index = 0; index < count; ++index) {
      Gpu gpu{device(index, count, 0)};
      gpu.model = model.empty() ? "GPU" : model;
      gpu.uuid = gpu.pci;
      gpu.memory = gibibytes(order_.gpu_memory_gib.value_or(usual_.memory_gib));
      gpu.compute_capability = usual_.compute_capability;
      gpu.facts = encode(state);
      for (int peer = 0; peer < count; ++peer) {
        if (peer != index)
          gpu.peers.push_back({.gpu = peer, .accessible = true, .kind = link_kind(count, nvlinks)});
      }
      host_.machine.unseen_gpus.push_back({gpu});
      host_.probe.gpus.push_back(std::move(gpu));
    }
  }

  // Boards of up to four GPUs divide their links among direct neighbours; larger ones have switches.
  std::string link_kind(int gpus, int nvlinks) const {
    if (nvlinks < gpus - 1) return "pcie";
    return gpus > 4 || usual_.is_in_a_rack ? "nvswitch" : fmt::format("nvlink{}", nvlinks / (gpus - 1));
  }

  // Where each GPU has several NICs, the order states the sum of their rates.
  void add_nics(int count, int gpus) {
    if (count == 0) return;
    const double usual = link_.generation >= 5 ? 400 : 200;
    const int share = order_.nic_gbit_per_s ? std::max(1, count / gpus) : 1;
    const NicState state{.port_state = "ACTIVE",
                         .gbit_per_s = stated(order_.nic_gbit_per_s, usual, "{} Gbit/s NICs") / share};
    for (int index = 0; index < count; ++index) {
      Nic nic{device(index, count, 1)};
      nic.model = "RDMA NIC";
      nic.device = fmt::format("rdma{}", index);
      nic.rdma = nic.active = true;
      nic.facts = encode(state);
      host_.machine.nics.push_back(std::move(nic));
    }
  }

  const HostOrder& order_;
  UsualGpu usual_;
  std::optional<C2cLinks> c2c_;
  PcieLink link_{5, 16};
  int switches_ = 1;
  OrderedHost host_;
};

}  // namespace

OrderedHost imagine_host(const HostOrder& order) { return Builder{order}.build(); }

}  // namespace shakedown::plan
