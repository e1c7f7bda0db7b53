#include "suites/fabric/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.hpp"
#include "core/pairing.hpp"
#include "model/collectives.hpp"
#include "model/names.hpp"
#include "model/partners.hpp"
#include "suites/fabric/batches.hpp"

namespace shakedown::suites {
namespace fabric {
namespace {

using Hosts = std::vector<std::size_t>;
using SharedTest = std::shared_ptr<const Test>;

constexpr Bytes default_collective_size = GiB;
// Published all-reduce figures are taken from here up.
constexpr Bytes largest_swept_size = 8 * GiB;
constexpr Bytes default_message_size = 4 * MiB;

// Every pair of these is already 84 million tasks.
constexpr std::size_t most_fully_paired_hosts = 4096;

std::vector<Collective> all_collectives() {
  std::vector<Collective> all;
  for (std::size_t index = 0; index < names_of(Collective{}).size(); ++index)
    all.push_back(static_cast<Collective>(index));
  return all;
}

struct Scope {
  std::string name;  // "in_host"
  std::size_t ranks;
  Resource resource;
};

Test collective_test(Collective collective, const Scope& scope, Bytes size, bool swept,
                     const Options& options) {
  const bool shares_gpus = options.ranks_per_gpu > 1;
  Test test{.name = fmt::format("{}_{}", name_of(collective), scope.name),
            .unit = "GB/s",
            .execution = Execution::worker_per_gpu,
            .elastic = true,
            .expected = fabric::expected_time(size, scope.resource == Resource::network),
            .metric = fmt::format("nccl/{}/{}/{}{}", name_of(collective), scope.name, scope.ranks,
                                  shares_gpus ? "/shared_gpu" : ""),
            .resource = scope.resource,
            .tolerance = shares_gpus ? Tolerance::unjudged : Tolerance::link,
            .bytes = size,
            .cell = {"Bus bandwidth", name_of(collective), scope.name},
            .params = Json{{"collective", name_of(collective)}}};
  if (swept) {
    test.name += "_at_" + format_size(size);
    test.cell = {"Bus bandwidth by size, " + scope.name, format_size(size), name_of(collective)};
  }
  if (shares_gpus) test.cell.table += ", ranks sharing a GPU";
  if (scope.ranks < 2) test.skip = Skip{Status::not_applicable, "a collective needs two GPUs or more"};
  return test;
}

std::vector<Test> every_collective(const Scope& scope, const Options& options) {
  std::vector<Test> tests;
  const Bytes size = options.size().value_or(default_collective_size);
  const std::vector<Bytes> sweep =
      scope.ranks < 2 ? std::vector<Bytes>{} : options.sweep(8, largest_swept_size);
  for (const Collective collective : all_collectives())
    tests.push_back(collective_test(collective, scope, size, false, options));
  // NCCL changes protocol with size, and wrong sums have been seen at middle sizes only. The full
  // profile has this test too, so that it can stand as a retest of a quick run.
  if (options.sizes.size() < 2 && size > MiB && scope.ranks > 1)
    tests.push_back(collective_test(Collective::all_reduce, scope, MiB, true, options));
  for (const Collective collective : all_collectives()) {
    for (const Bytes swept : sweep) tests.push_back(collective_test(collective, scope, swept, true, options));
  }
  return tests;
}

std::vector<Round> plan_in_host(const Host& host, const Options& options) {
  if (host.gpus.empty()) return {};
  std::vector<Round> rounds;
  const std::size_t ranks = host.gpus.size() * static_cast<std::size_t>(options.ranks_per_gpu);
  for (Test& test : every_collective({"in_host", ranks, Resource::peer_link}, options)) {
    for (const Gpu& gpu : host.gpus) test.gpus.push_back(gpu.index);
    rounds.push_back({std::move(test)});
  }
  return rounds;
}

// Pairs come before the whole, so that a bad host is known, and left out, before it can stall everyone.
std::vector<Step> plan_over_hosts(const Inventory& inventory, const Options& options) {
  const Hosts hosts = hosts_with_gpus(inventory);
  if (hosts.size() < 2) return {};
  const auto scope_of = [&](std::string name, const Hosts& group) {
    std::size_t gpus = 0;
    for (const std::size_t host : group) gpus += inventory.hosts[host].gpus.size();
    return Scope{std::move(name), gpus * static_cast<std::size_t>(options.ranks_per_gpu), Resource::network};
  };
  std::vector<Step> steps;
  std::map<std::string, SharedTest> by_like;
  const auto add_groups = [&](Collective collective, const std::string& name,
                              const std::vector<Hosts>& groups) {
    Step& step = steps.emplace_back();
    for (const Hosts& group : groups) {
      Test test = collective_test(collective, scope_of(name, group),
                                  options.size().value_or(default_collective_size), false, options);
      step.push_back(
          {by_like.try_emplace(test.metric, std::make_shared<const Test>(test)).first->second, group});
    }
  };
  for (const Pairs& round : hosts.size() > 2 ? partner_rounds(inventory, hosts, 2) : std::vector<Pairs>{}) {
    std::vector<Hosts> pairs;
    for (const auto& [first, second] : round) pairs.push_back({hosts[first], hosts[second]});
    add_groups(Collective::all_reduce, "over_2_hosts", pairs);
  }
  for (std::size_t count = 4; options.profile == Profile::full && count < hosts.size(); count *= 2) {
    std::vector<Hosts> groups(hosts.size() / count);
    for (std::size_t index = 0; index < groups.size() * count; ++index)
      groups[index / count].push_back(hosts[index]);
    for (const Collective collective :
         {Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter, Collective::alltoall}) {
      add_groups(collective, fmt::format("over_{}_hosts", count), groups);
    }
  }
  for (Test& test : every_collective(scope_of("over_all_hosts", hosts), options)) {
    steps.push_back({{std::make_shared<const Test>(std::move(test)), hosts}});
  }
  return steps;
}

std::vector<Step> plan_network(const Inventory& inventory, const Options& options) {
  const Test bandwidth{.name = "mpi_bandwidth",
                       .unit = "GB/s",
                       .execution = Execution::ranks,
                       .expected = Seconds{0.5},
                       .metric = "network/bandwidth",
                       .resource = Resource::network,
                       .tolerance = Tolerance::link,
                       .bytes = std::min(options.size().value_or(default_message_size), 64 * MiB),
                       .cell = {"Bandwidth between hosts", "slower direction", "median"}};
  const Test latency{.name = "mpi_latency",
                     .unit = "us",
                     .lower_is_better = true,
                     .execution = Execution::ranks,
                     .expected = Seconds{0.2},
                     .metric = "network/latency",
                     .resource = Resource::network,
                     .bytes = 8,
                     .cell = {"Latency between hosts", "half a round trip", "median"}};
  Hosts hosts(inventory.hosts.size());
  std::iota(hosts.begin(), hosts.end(), std::size_t{0});
  std::vector<Step> steps;
  for (const SharedTest& test :
       {std::make_shared<const Test>(bandwidth), std::make_shared<const Test>(latency)}) {
    for (const Pairs& round : rounds_between(inventory, hosts, options)) {
      Step& step = steps.emplace_back();
      for (const auto& [first, second] : round) step.push_back({test, {first, second}});
    }
  }
  return steps;
}

}  // namespace

std::vector<Pairs> rounds_between(const Inventory& inventory, const Hosts& hosts, const Options& options) {
  // Two different good partners are enough to blame a host; the third is spare for a second fault.
  if (options.profile != Profile::full) return partner_rounds(inventory, hosts, 3);
  if (hosts.size() > most_fully_paired_hosts) {
    throw UsageError{
        fmt::format("--profile full tests every pair of hosts, and {} hosts are over its limit of {}",
                    hosts.size(), most_fully_paired_hosts),
        "take the fleet in parts, use the quick profile, or leave rails and network out of --suite"};
  }
  return pair_rounds(hosts.size(), SIZE_MAX);
}

Hosts hosts_with_gpus(const Inventory& inventory) {
  Hosts hosts;
  for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
    if (!inventory.hosts[host].gpus.empty()) hosts.push_back(host);
  }
  return hosts;
}

}  // namespace fabric

Suite nccl_suite() {
  return {.name = "nccl",
          .summary = "seven NCCL collectives, in each host and over all hosts",
          .plan_host = fabric::plan_in_host,
          .plan_fleet = fabric::plan_over_hosts,
          .measure_on_gpu = SHAKEDOWN_WITH_NCCL(fabric::measure_collective)};
}

// The ranks measure this themselves: see run/pair_test.hpp.
Suite network_suite() {
  return {.name = "network",
          .summary = "MPI bandwidth and latency between host pairs",
          .uses_gpus = false,
          .plan_fleet = fabric::plan_network};
}

}  // namespace shakedown::suites
