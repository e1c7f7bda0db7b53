#include "import/hosts.hpp"

#include <fmt/core.h>

#include <set>
#include <tuple>

#include "core/error.hpp"
#include "import/words.hpp"

namespace shakedown::logs {
namespace {

// Empty if the log gives only the bus.
std::string pci_of(const LoggedGpu& gpu) {
  return normal_pci_address(contains(gpu.address, ".") ? gpu.address : gpu.address + ".0").value_or("");
}

// The GPUs of one host. They keep the numbers that a log's figures use, and the rest follow in PCI order.
class GpuList {
 public:
  explicit GpuList(const std::vector<LoggedGpu*>& sightings) {
    // Whole addresses sort first, so that a bare bus can be matched to one.
    std::map<std::tuple<bool, std::string, int>, std::vector<LoggedGpu*>> by_address;
    for (LoggedGpu* gpu : sightings) {
      const std::string pci = pci_of(*gpu);
      if (gpu->index) {
        describe(*gpu->index, pci, gpu->model);
      } else {
        by_address[{pci.empty(), pci.empty() ? gpu->address : pci, gpu->twin}].push_back(gpu);
      }
    }
    for (auto gpu = gpus_.rbegin(); gpu != gpus_.rend(); ++gpu) {
      if (gpu->second.pci.empty()) without_address_.push_back(gpu->first);
    }
    for (const auto& [address, same] : by_address) {
      const int index = index_of(*same.front());
      for (LoggedGpu* gpu : same) gpu->index = index;
    }
  }

  std::vector<Gpu> gpus() const {
    std::vector<Gpu> gpus;
    for (const auto& [index, gpu] : gpus_) {
      gpus.push_back(gpu);
      // gpu-copy names no models, but another log of the host may.
      if (gpu.model.empty() && models_.size() == 1) gpus.back().model = *models_.begin();
    }
    return gpus;
  }

 private:
  void describe(int index, const std::string& pci, const std::string& model) {
    Gpu& gpu = gpus_[index];
    gpu.index = index;
    if (gpu.model.empty()) gpu.model = model;
    if (!model.empty()) models_.insert(model);
    if (gpu.pci.empty() && !pci.empty()) {
      gpu.pci = pci;
      remember(index, pci);
    }
  }

  void remember(int index, const std::string& pci) {
    at_address_[pci].push_back(index);
    at_address_[std::string{split(pci, ':')[1]}].push_back(index);
  }

  int index_of(const LoggedGpu& gpu) {
    const std::string pci = pci_of(gpu);
    const std::vector<int>& known = at_address_[pci.empty() ? gpu.address : pci];
    if (const auto twin = static_cast<std::size_t>(gpu.twin); twin < known.size()) return known[twin];
    if (without_address_.empty()) {
      const int index = gpus_.empty() ? 0 : gpus_.rbegin()->first + 1;
      describe(index, pci, gpu.model);
      return index;
    }
    // It is one of those known only by number. Which one is a guess, so that one gets no address.
    const int index = without_address_.back();
    without_address_.pop_back();
    if (!gpu.model.empty()) models_.insert(gpu.model);
    if (!pci.empty()) remember(index, pci);
    return index;
  }

  std::map<int, Gpu> gpus_;
  std::map<std::string, std::vector<int>> at_address_;  // By whole address, and by bus.
  std::vector<int> without_address_;                    // Highest first.
  std::set<std::string> models_;
};

}  // namespace

bool NaturalOrder::operator()(const std::string& left, const std::string& right) const {
  const auto split_number = [](std::string_view name) {
    const auto digits = name.find_last_not_of("0123456789") + 1;
    return std::tuple{name.substr(0, digits), name.size(), name};
  };
  return split_number(left) < split_number(right);
}

HostNumbers number_hosts(const std::vector<Log>& logs) {
  HostNumbers numbers;
  for (const Log& log : logs) {
    for (const Entry& entry : log.entries) {
      for (const std::string& host : entry.hosts) numbers[host];
    }
  }
  std::size_t next = 0;
  for (auto& [name, number] : numbers) number = next++;
  return numbers;
}

Inventory make_inventory(std::vector<Log>& logs, const HostNumbers& numbers) {
  Inventory inventory;
  for (const auto& [name, number] : numbers) inventory.hosts.push_back({.name = name});
  std::vector<std::vector<LoggedGpu*>> sightings(numbers.size());
  for (Log& log : logs) {
    for (LoggedGpu& gpu : log.gpus) {
      if (const auto host = numbers.find(gpu.host); host != numbers.end())
        sightings[host->second].push_back(&gpu);
    }
    for (const auto& [name, versions] : log.versions_by_host) {
      if (const auto host = numbers.find(name); host != numbers.end()) {
        inventory.hosts[host->second].versions.insert(versions.begin(), versions.end());
      }
    }
  }
  for (std::size_t number = 0; number < sightings.size(); ++number) {
    Host& host = inventory.hosts[number];
    host.gpus = GpuList{sightings[number]}.gpus();
    if (host.gpus.size() > most_gpus_of_host) {
      throw UsageError{
          fmt::format("the logs give {} more than {} GPUs", printable(host.name), most_gpus_of_host),
          "check that they are the right files, and that each host has a name of its own"};
    }
  }
  return inventory;
}

}  // namespace shakedown::logs
