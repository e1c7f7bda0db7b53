#include "plan/nic_choice.hpp"

#include <algorithm>
#include <tuple>

#include "model/fabric_adapters.hpp"
#include "model/nccl_adapters.hpp"

namespace shakedown::plan {
namespace {

using Settings = std::map<std::string, std::string>;

std::string_view bus_of(std::string_view pci) { return pci.substr(0, pci.rfind(':')); }

int package_of(const Host& host, const PciDevice& device) {
  const NumaNode* node = host.find_numa(device.numa.value_or(-1));
  return node != nullptr ? node->package : -1;
}

class Chooser {
 public:
  // Hidden and broken GPUs take part, or their adapters would go to their neighbours.
  Chooser(const Host& host, const Settings& settings) : host_{host}, nics_{fabric_adapters(host, settings)} {
    for (const Nic* nic : nics_) is_barred_[nic] = is_barred_from_nccl(*nic, settings);
    for (const Gpu& gpu : host.gpus) gpus_[gpu.index].device = &gpu;
    for (const UnseenGpu& gpu : host.unseen_gpus) gpus_[gpu.index].device = &gpu;
    if (nics_.empty()) return;
    give_each_one();
    prefer_ports_that_are_up();
    deal_out_the_rest();
  }

  const std::vector<const Nic*>& nics_of(const Gpu& gpu) const { return gpus_.at(gpu.index).nics; }

 private:
  struct User {
    const PciDevice* device = nullptr;
    std::vector<const Nic*> nics;
  };

  // A virtual machine may hide the switches, and still put what is under one on a bus of its own.
  std::tuple<std::ptrdiff_t, bool, bool, bool, bool> distance(const User& user, const Nic* nic) const {
    const PciDevice& gpu = *user.device;
    const auto shared_bridges = std::ranges::mismatch(gpu.bridges, nic->bridges).in1 - gpu.bridges.begin();
    return {-shared_bridges, is_barred_.at(nic), package_of(host_, gpu) != package_of(host_, *nic),
            gpu.numa != nic->numa, bus_of(gpu.pci) != bus_of(nic->pci)};
  }

  bool is_unused_and_as_near(const User& gpu, const Nic* nic) {
    return users_[nic] == 0 && distance(gpu, nic) == distance(gpu, gpu.nics.front());
  }

  void give_each_one() {
    for (auto& entry : gpus_) {
      User& gpu = entry.second;
      const Nic* nearest = std::ranges::min(nics_, {}, [&](const Nic* nic) {
        return std::pair{distance(gpu, nic), users_[nic]};
      });
      gpu.nics = {nearest};
      ++users_[nearest];
    }
  }

  void prefer_ports_that_are_up() {
    for (auto& [index, gpu] : gpus_) {
      for (const Nic* nic : nics_) {
        if (gpu.nics.front()->active || !nic->active || !is_unused_and_as_near(gpu, nic)) continue;
        --users_[gpu.nics.front()];
        gpu.nics = {nic};
        ++users_[nic];
      }
    }
  }

  // GPUs are built to drive several adapters only if most of them have several that work.
  void deal_out_the_rest() {
    const bool states_are_known = std::ranges::any_of(nics_, &Nic::active);
    for (const Nic* nic : nics_) {
      User* taker = nullptr;
      for (auto& [index, gpu] : gpus_) {
        if (!is_barred_.at(nic) && is_unused_and_as_near(gpu, nic) &&
            (taker == nullptr || gpu.nics.size() < taker->nics.size()))
          taker = &gpu;
      }
      if (taker != nullptr) taker->nics.push_back(nic);
    }
    const auto with_several = std::ranges::count_if(gpus_, [&](const auto& entry) {
      const auto works = [&](const Nic* nic) { return nic->active || !states_are_known; };
      return std::ranges::count_if(entry.second.nics, works) > 1;
    });
    if (2 * with_several > std::ssize(gpus_)) return;
    for (auto& [index, gpu] : gpus_) gpu.nics.resize(1);
  }

  const Host& host_;
  std::vector<const Nic*> nics_;
  std::map<const Nic*, bool> is_barred_;
  std::map<const Nic*, int> users_;
  std::map<int, User> gpus_;
};

}  // namespace

void choose_nics(Host& host, const Settings& settings) {
  if (host.nics.empty()) return;
  const Chooser chooser{host, settings};
  for (Gpu& gpu : host.gpus) {
    for (const Nic* nic : chooser.nics_of(gpu)) {
      if (gpu.nic) gpu.extra_nics.push_back(nic->index);
      if (!gpu.nic) gpu.nic = nic->index;
    }
    if (gpu.nic) continue;
    // The host has no RDMA. A NIC on the GPU's own switch may be an adapter whose driver did not load.
    const auto beside =
        std::ranges::find_if(host.nics, [&](const Nic& nic) { return gpu.shares_switch_with(nic); });
    if (beside != host.nics.end()) gpu.nic = beside->index;
  }
}

}  // namespace shakedown::plan
