#include "run/crew.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "run/agent.hpp"

namespace shakedown::run {
namespace {

bool sees(int rank, const Gpu& gpu) {
  return std::find(gpu.visible_to.begin(), gpu.visible_to.end(), rank) != gpu.visible_to.end();
}

class Recruiter {
 public:
  Recruiter(const Task& task, const Inventory& inventory, const Options& options,
            const Quarantine& quarantine)
      : test_{*task.test},
        spans_hosts_{task.hosts.size() > 1},
        inventory_{inventory},
        options_{options},
        quarantine_{quarantine} {}

  void recruit_on(std::size_t index) {
    const Host& host = inventory_.hosts[index];
    if (!admit({index, ""})) return;
    if (test_.execution == Execution::ranks) {
      staffing_.members.push_back({.worker = {host.ranks.front(), rank_itself}, .host = index});
      return;
    }
    if (test_.execution == Execution::one_worker && test_.gpus.empty()) {
      recruit_for_cpus(index);
      return;
    }
    std::vector<const Gpu*> gpus;
    for (const Gpu& gpu : host.gpus) {
      if (test_.gpus.empty()) gpus.push_back(&gpu);
    }
    for (const int wanted : test_.gpus) gpus.push_back(host.find_gpu(wanted));
    std::erase_if(gpus, [&](const Gpu* gpu) { return !admit({index, gpu_part(gpu->index)}); });
    if (test_.execution == Execution::one_worker && test_.gpus.size() > 1) {
      recruit_host_worker(index, gpus);
      return;
    }
    const int copies = test_.execution == Execution::worker_per_gpu ? options_.ranks_per_gpu : 1;
    for (const Gpu* gpu : gpus) {
      for (int copy = 0; copy < copies; ++copy) {
        const std::string name = gpu_part(gpu->index) + (copy == 0 ? "" : fmt::format("+{}", copy));
        staffing_.members.push_back({{gpu->rank, name}, index, {gpu->index}, gpu->binding});
      }
    }
  }

  Staffing finish() {
    const auto& members = staffing_.members;
    const bool too_few =
        members.empty() || (spans_hosts_ && members.front().host == members.back().host) ||
        (test_.execution == Execution::worker_per_gpu && test_.duration == Seconds{0} && members.size() < 2);
    if (!staffing_.left_out.empty() && (!test_.elastic || too_few))
      staffing_.skip = Skip{.reason = first_reason_};
    return std::move(staffing_);
  }

 private:
  bool admit(const Suspect& part) {
    const std::string why = quarantine_.why(part, test_);
    if (why.empty()) return true;
    const std::string& host = inventory_.hosts[part.host].name;
    staffing_.left_out.push_back(part.part.empty() ? host : host + " " + part.part);
    if (first_reason_.empty())
      first_reason_ = fmt::format("{} is left out: it {}", staffing_.left_out.back(), why);
    return false;
  }

  void recruit_for_cpus(std::size_t index) {
    const Host& host = inventory_.hosts[index];
    const auto node_of = [&](int rank) {
      return inventory_.ranks[static_cast<std::size_t>(rank)].binding.cpu_numa;
    };
    const int numa = test_.cpu_numa.value_or(node_of(host.ranks.front()));
    if (!admit({index, numa_part(numa)})) return;
    const auto local =
        std::find_if(host.ranks.begin(), host.ranks.end(), [&](int rank) { return node_of(rank) == numa; });
    const int rank = local != host.ranks.end() ? *local : host.ranks.front();
    staffing_.members.push_back(
        {.worker = {rank, numa_part(numa)}, .host = index, .binding = host.binding_on(numa)});
  }

  // One worker serves all of a host's GPU pairs: eight CUDA contexts, where a worker for each GPU would
  // need 64.
  void recruit_host_worker(std::size_t index, const std::vector<const Gpu*>& gpus) {
    if (gpus.size() < 2) return;
    const Host& host = inventory_.hosts[index];
    const auto rank = std::find_if(host.ranks.begin(), host.ranks.end(), [&](int candidate) {
      return std::all_of(gpus.begin(), gpus.end(), [&](const Gpu* gpu) { return sees(candidate, *gpu); });
    });
    if (rank == host.ranks.end()) {
      staffing_.skip = Skip{
          .reason = "no rank can see all of these GPUs. Fix: launch with --gpus-per-node=N --gpu-bind=none"};
      return;
    }
    Member member{.worker = {*rank, host_worker}, .host = index};
    member.binding = host.binding_on(inventory_.ranks[static_cast<std::size_t>(*rank)].binding.cpu_numa);
    for (const Gpu* gpu : gpus) member.gpus.push_back(gpu->index);
    staffing_.members.push_back(std::move(member));
  }

  const Test& test_;
  bool spans_hosts_;
  const Inventory& inventory_;
  const Options& options_;
  const Quarantine& quarantine_;
  Staffing staffing_;
  std::string first_reason_;
};

}  // namespace

void Quarantine::learn(const Task& task, const Result& result) {
  if (!result.fault) return;
  const bool hung = result.fault == Kind::hang;
  const std::string why = fmt::format("{} in {}",
                                      hung                          ? "hung"
                                      : result.fault == Kind::crash ? "crashed"
                                                                    : "gave wrong data",
                                      task.test->name);
  if (result.fault == Kind::corrupt) {
    if (result.suspects.size() == 1) spoils_collectives_.try_emplace(result.suspects.front(), why);
  } else if (result.suspects.size() == 1) {
    // One crash may be a single test's doing, and costs little to try again, except in a collective.
    const Suspect& culprit = result.suspects.front();
    if (hung || task.test->execution != Execution::one_worker || ++crashes_[culprit] >= 2) ban(culprit, why);
  } else if (result.suspects.size() == 2) {
    for (const std::size_t side : {0U, 1U}) {
      std::set<Suspect>& partners = failed_with_[result.suspects[side]];
      partners.insert(result.suspects[1 - side]);
      std::erase_if(partners, [&](const Suspect& partner) { return banned_.contains(partner); });
      if (partners.size() >= 2) ban(result.suspects[side], why + " and with another partner");
    }
  } else if (task.test->execution == Execution::worker_per_gpu) {
    jammed_.try_emplace(task.hosts, "a collective on the same GPUs " + why);
    if (task.hosts.size() == 1) spoils_collectives_.try_emplace({task.hosts.front(), ""}, why);
    for (const std::size_t host : task.hosts) {
      if (task.hosts.size() == 2 && ++crashes_[{host, ""}] >= 2)
        spoils_collectives_.try_emplace({host, ""}, why + " and with another partner");
    }
  }
}

std::string Quarantine::why_not(const Task& task) const {
  const auto found = jammed_.find(task.hosts);
  return found != jammed_.end() && task.test->execution == Execution::worker_per_gpu && task.test->elastic
             ? found->second
             : "";
}

std::string Quarantine::why(const Suspect& suspect, const Test& test) const {
  if (const auto found = banned_.find(suspect); found != banned_.end()) return found->second;
  const auto found = spoils_collectives_.find(suspect);
  return found != spoils_collectives_.end() && test.elastic && test.duration == Seconds{0} ? found->second
                                                                                           : "";
}

Staffing staff(const Task& task, const Inventory& inventory, const Options& options,
               const Quarantine& quarantine) {
  if (task.test->skip) return {.skip = task.test->skip};
  if (std::string why = quarantine.why_not(task); !why.empty())
    return {.skip = Skip{.reason = std::move(why)}};
  Recruiter recruiter{task, inventory, options, quarantine};
  for (const std::size_t host : task.hosts) recruiter.recruit_on(host);
  return recruiter.finish();
}

}  // namespace shakedown::run
