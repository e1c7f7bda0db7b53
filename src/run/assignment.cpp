#include "run/assignment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/gpu_ends.hpp"
#include "model/is_soak.hpp"
#include "model/nic_ends.hpp"
#include "run/messages.hpp"

namespace shakedown::run {
namespace {

std::vector<const Gpu*> all_gpus_of(const Host& host) {
  std::vector<const Gpu*> gpus;
  gpus.reserve(host.gpus.size());
  for (const Gpu& gpu : host.gpus) gpus.push_back(&gpu);
  return gpus;
}

std::optional<int> rank_that_sees(const Host& host, const std::vector<const Gpu*>& gpus) {
  const auto rank = std::ranges::find_if(host.ranks, [&](int candidate) {
    return std::ranges::all_of(
        gpus, [&](const Gpu* gpu) { return std::ranges::count(gpu->visible_to, candidate) > 0; });
  });
  return rank != host.ranks.end() ? std::optional{*rank} : std::nullopt;
}

bool has_partner(const Host& host, const Gpu& gpu) {
  return std::ranges::any_of(host.gpus, [&](const Gpu& other) {
    return &other != &gpu && rank_that_sees(host, {&gpu, &other});
  });
}

class Assigner {
 public:
  Assigner(const Task& task, const Inventory& inventory, const Options& options, const Quarantine& quarantine)
      : test_{*task.test},
        spans_hosts_{task.hosts.size() > 1},
        inventory_{inventory},
        options_{options},
        quarantine_{quarantine} {}

  void add_host(std::size_t index) {
    const Host& host = inventory_.hosts[index];
    if (!admit({index, ""})) return;
    if (test_.execution == Execution::ranks) {
      assignment_.members.push_back({.worker = {host.ranks.front(), rank_itself}, .host = index});
      return;
    }
    if (test_.execution == Execution::one_worker && test_.gpus.empty()) {
      add_cpu_worker(index);
      return;
    }
    std::vector<const Gpu*> gpus;
    if (test_.gpus.empty()) gpus = all_gpus_of(host);
    for (const int wanted : test_.gpus) gpus.push_back(host.find_gpu(wanted));
    std::erase_if(gpus, [&](const Gpu* gpu) { return !admit({index, gpu_part(gpu->index)}); });
    if (test_.execution == Execution::one_worker && test_.gpus.size() > 1) {
      if (gpus.size() > 1) add_host_worker(index, gpus);
      return;
    }
    // Copies to the host run between those among GPUs, and share the pinned buffers of their worker.
    if (test_.shares_nothing && test_.resource == Resource::pcie && !gpus.empty() &&
        has_partner(host, *gpus.front())) {
      add_host_worker(index, gpus);
      return;
    }
    const int copies = test_.execution == Execution::worker_per_gpu ? options_.ranks_per_gpu : 1;
    for (const Gpu* gpu : gpus) {
      for (int copy = 0; copy < copies; ++copy) {
        const std::string name = gpu_part(gpu->index) + (copy == 0 ? "" : fmt::format("+{}", copy));
        assignment_.members.push_back({{gpu->rank, name}, index, {gpu->index}, gpu->binding});
      }
    }
  }

  // With GPU memory the GPU's own worker drives the NIC, since it already has a CUDA context.
  void add_nic(const NicEnd& end) {
    if (!admit({end.host, ""}) || !admit({end.host, nic_part(end.nic)})) return;
    const Host& host = inventory_.hosts[end.host];
    const auto nic = std::ranges::find(host.nics, end.nic, &Nic::index);
    const Gpu* gpu = end.gpu ? host.find_gpu(*end.gpu) : nullptr;
    if (nic == host.nics.end() || (end.gpu && gpu == nullptr)) {
      assignment_.skip = Skip{.reason = host.name + " lacks a part of this test"};
    } else if (gpu == nullptr) {
      const int numa = nic->numa.value_or(node_of(host.ranks.front()));
      assignment_.members.push_back(
          {{rank_on(host, numa), nic_part(end.nic)}, end.host, {}, host.binding_on(numa), end.nic});
    } else if (admit({end.host, gpu_part(gpu->index)})) {
      assignment_.members.push_back(
          {{gpu->rank, gpu_part(gpu->index)}, end.host, {gpu->index}, gpu->binding, end.nic});
    }
  }

  // Two ends on one GPU get a worker each, of different ranks where two can see it.
  void add_gpu(const Component& end) {
    if (!admit({end.host, ""}) || !admit({end.host, label_of(end)})) return;
    const Host& host = inventory_.hosts[end.host];
    const Gpu* gpu = host.find_gpu(end.index);
    if (gpu == nullptr) {
      assignment_.skip = Skip{.reason = host.name + " lacks a part of this test"};
      return;
    }
    WorkerId worker{gpu->rank, label_of(end)};
    if (std::ranges::count(assignment_.members, worker, &Member::worker) > 0) {
      const auto other = std::ranges::find_if(gpu->visible_to, [&](int rank) { return rank != gpu->rank; });
      worker = {other != gpu->visible_to.end() ? *other : gpu->rank, worker.name + "+1"};
    }
    assignment_.members.push_back({std::move(worker), end.host, {gpu->index}, gpu->binding});
  }

  Assignment finish() {
    const auto& members = assignment_.members;
    const bool too_few =
        members.empty() || (spans_hosts_ && members.front().host == members.back().host) ||
        (test_.execution == Execution::worker_per_gpu && !is_soak(test_) && members.size() < 2);
    if (!assignment_.left_out.empty() && (!test_.elastic || too_few))
      assignment_.skip = Skip{.reason = first_reason_};
    return std::move(assignment_);
  }

 private:
  bool admit(const Suspect& part) {
    const std::string reason = quarantine_.reason_to_exclude(part, test_);
    if (reason.empty()) return true;
    const std::string& host = inventory_.hosts[part.host].name;
    assignment_.left_out.push_back(part.part.empty() ? host : host + " " + part.part);
    if (first_reason_.empty())
      first_reason_ = fmt::format("{} is left out: it {}", assignment_.left_out.back(), reason);
    return false;
  }

  int node_of(int rank) const { return inventory_.ranks[static_cast<std::size_t>(rank)].binding.cpu_numa; }

  // A rank of that NUMA node, or else the host's first.
  int rank_on(const Host& host, int numa) const {
    const auto local = std::ranges::find_if(host.ranks, [&](int rank) { return node_of(rank) == numa; });
    return local != host.ranks.end() ? *local : host.ranks.front();
  }

  void add_cpu_worker(std::size_t index) {
    const Host& host = inventory_.hosts[index];
    const int numa = test_.cpu_numa.value_or(node_of(host.ranks.front()));
    if (!admit({index, numa_part(numa)})) return;
    assignment_.members.push_back(
        {.worker = {rank_on(host, numa), numa_part(numa)}, .host = index, .binding = host.binding_on(numa)});
  }

  // One worker serves all of a host's GPU pairs: eight CUDA contexts, where a worker for each GPU would
  // need 64.
  void add_host_worker(std::size_t index, const std::vector<const Gpu*>& gpus) {
    const Host& host = inventory_.hosts[index];
    std::optional<int> rank = rank_that_sees(host, all_gpus_of(host));
    if (!rank) rank = rank_that_sees(host, gpus);
    if (!rank) {
      assignment_.skip = Skip{
          .reason = "no rank can see all of these GPUs. Fix: launch with --gpus-per-node=N --gpu-bind=none"};
      return;
    }
    Member member{.worker = {*rank, host_worker}, .host = index};
    member.binding = host.binding_on(node_of(*rank));
    for (const Gpu* gpu : gpus) member.gpus.push_back(gpu->index);
    assignment_.members.push_back(std::move(member));
  }

  const Test& test_;
  bool spans_hosts_;
  const Inventory& inventory_;
  const Options& options_;
  const Quarantine& quarantine_;
  Assignment assignment_;
  std::string first_reason_;
};

}  // namespace

Assignment assign(const Task& task, const Inventory& inventory, const Options& options,
                  const Quarantine& quarantine) {
  if (task.test->skip) return {.skip = task.test->skip};
  if (std::string reason = quarantine.reason_to_skip(task); !reason.empty())
    return {.skip = Skip{.reason = std::move(reason)}};
  Assigner assigner{task, inventory, options, quarantine};
  if (task.test->execution == Execution::worker_per_nic) {
    for (const NicEnd& end : nic_ends(task)) assigner.add_nic(end);
  } else if (task.test->execution == Execution::worker_per_end) {
    for (const Component& end : gpu_ends(task)) assigner.add_gpu(end);
  } else {
    for (const std::size_t host : task.hosts) assigner.add_host(host);
  }
  return assigner.finish();
}

}  // namespace shakedown::run
