#include "suites/nvlink/nvlink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/pairing.hpp"
#include "core/text.hpp"
#include "model/nvlink_domains.hpp"
#include "suites/copy/copy.hpp"

namespace shakedown::suites {
namespace nvlink {
namespace {

// As in the copy suite, and in nvloom.
constexpr Bytes default_size = 512 * MiB;
// Two different good partners are enough to blame a GPU; the third is spare for a second fault.
constexpr std::size_t quick_partners = 3;

struct Way {
  copy::Method method;
  bool writes;
};
constexpr std::array<Way, 4> ways{{{copy::Method::dma, true},
                                   {copy::Method::dma, false},
                                   {copy::Method::sm, true},
                                   {copy::Method::sm, false}}};

using GpuPairs = std::vector<std::pair<Component, Component>>;

// Each end copies in its turn, and every batch is followed by a check and a new poisoning.
Seconds expected_time(Bytes size) {
  constexpr Seconds mapping_and_meeting{0.05};
  constexpr double bytes_per_s = 750e9;
  const Seconds one_pass{static_cast<double>(size) / bytes_per_s};
  const Seconds batch = std::clamp(batch_time, one_pass, 32 * one_pass) + 2 * one_pass;
  return mapping_and_meeting + 2 * static_cast<double>(least_batches + 1) * batch;
}

Test test_of(int first, int second, Way way, const Options& options) {
  const bool is_dma = way.method == copy::Method::dma;
  const char* engine = is_dma ? "dma" : "sm";
  const char* verb = way.writes ? "write" : "read";
  const Bytes size = options.size().value_or(default_size);
  // Both workers get the same route, and put their own GPU in it.
  const copy::Leg leg{way.writes ? 0 : copy::remote, way.writes ? copy::remote : 0, 0};
  return {.name = fmt::format("gpu{}_with_remote_gpu{}_{}_by_{}", first, second, verb, engine),
          .unit = "GB/s",
          .execution = Execution::worker_per_end,
          .gpus = {first, second},
          .expected = expected_time(size),
          .metric = fmt::format("nvlink/{}/{}", engine, verb),
          .resource = Resource::peer_link,
          .tolerance = Tolerance::link,
          .bytes = size,
          .cell = {"Between hosts over NVLink, slower direction", verb, is_dma ? "DMA" : "SM"},
          .params = copy::to_params({way.method, {leg}})};
}

// Hosts meet in pairs. In each meeting the second host's GPUs are shifted by one more place against the
// first's.
std::vector<GpuPairs> rounds_in(const NvlinkDomain& domain, Profile profile) {
  const std::vector<std::size_t> hosts = domain.hosts();
  std::size_t width = 0;
  for (const auto& [host, gpus] : domain.gpus) width = std::max(width, gpus.size());
  const bool is_full = profile == Profile::full;
  const std::vector<Pairs> meetings = pair_rounds(hosts.size(), is_full ? SIZE_MAX : quick_partners);
  // Two or three hosts must meet again to give each GPU its partners.
  const std::size_t others = hosts.size() - 1;
  const std::size_t passes = is_full ? width : std::min(width, (quick_partners + others - 1) / others);
  std::vector<GpuPairs> rounds;
  for (std::size_t pass = 0; pass < passes; ++pass) {
    for (std::size_t meeting = 0; meeting < meetings.size(); ++meeting) {
      GpuPairs& round = rounds.emplace_back();
      for (const auto& [first, second] : meetings[meeting]) {
        const std::vector<int>& own = domain.gpus.at(hosts[first]);
        const std::vector<int>& other = domain.gpus.at(hosts[second]);
        for (std::size_t at = 0; at < own.size(); ++at) {
          if (const std::size_t across = (at + pass + meeting) % width; across < other.size())
            round.emplace_back(part_of(hosts[first], ComponentKind::gpu, own[at]),
                               part_of(hosts[second], ComponentKind::gpu, other[across]));
        }
      }
    }
  }
  return rounds;
}

// Beside hosts that lack some GPUs, one may have sat out of every round, or met one partner only.
void add_missing_partners(const NvlinkDomain& domain, std::vector<GpuPairs>& rounds) {
  std::map<Component, std::set<Component>> partners;
  for (const auto& [host, gpus] : domain.gpus) {
    for (const int gpu : gpus) partners[part_of(host, ComponentKind::gpu, gpu)];
  }
  const auto meet = [&](const Component& one, const Component& other) {
    partners[one].insert(other);
    partners[other].insert(one);
  };
  for (const GpuPairs& round : rounds) {
    for (const auto& [one, other] : round) meet(one, other);
  }
  for (bool has_added = true; has_added;) {
    GpuPairs round;
    std::set<Component> busy;
    for (const auto& [one, met] : partners) {
      for (auto other = partners.begin(); other != partners.end(); ++other) {
        if (met.size() >= quick_partners || busy.contains(one)) break;
        if (other->first.host == one.host || busy.contains(other->first) || met.contains(other->first))
          continue;
        round.emplace_back(std::minmax(one, other->first));
        busy.insert({one, other->first});
        meet(one, other->first);
      }
    }
    has_added = !round.empty();
    if (has_added) rounds.push_back(std::move(round));
  }
}

// A GPU that ought to have partners and has none must not pass for lack of anything to fail.
Step results_of_strays(const NvlinkDomains& domains) {
  Step step;
  for (const StrayGpus& stray : domains.strays()) {
    const bool is_by_choice = stray.cause == StrayGpus::Cause::alone_from_its_rack;
    Test test{.name = fmt::format("gpu{}_with_remote_gpus", stray.gpus.front()),
              .gpus = stray.gpus,
              .skip = Skip{is_by_choice ? Status::not_applicable : Status::not_run, stray.reason()}};
    step.push_back({std::make_shared<const Test>(std::move(test)), {stray.host}});
  }
  return step;
}

// Under --test-nvlink, two workers share each host's first GPU.
std::vector<Step> plan_on_one_gpu(const Inventory& inventory, const Options& options) {
  std::vector<Step> steps;
  for (const Way way : ways) {
    Step& step = steps.emplace_back();
    for (std::size_t host = 0; host < inventory.hosts.size(); ++host) {
      if (inventory.hosts[host].gpus.empty()) continue;
      const int gpu = inventory.hosts[host].gpus.front().index;
      Test test = test_of(gpu, gpu, way, options);
      test.parts = {gpu_part(gpu)};
      test.metric += "/one_gpu";
      test.resource = Resource::hbm;
      test.cell.table = "Between two processes on one GPU";
      step.push_back({std::make_shared<const Test>(std::move(test)), {host}});
    }
  }
  return steps;
}

// Domains work side by side, and so do all the pairs of a round.
std::vector<Step> plan(const Inventory& inventory, const Options& options) {
  if (!options.test_handles.empty()) return plan_on_one_gpu(inventory, options);
  const NvlinkDomains domains{inventory};
  std::map<std::tuple<int, int, std::size_t>, std::shared_ptr<const Test>> tests;
  std::vector<Step> steps;
  for (const NvlinkDomain& domain : domains.all()) {
    std::vector<GpuPairs> rounds = rounds_in(domain, options.profile);
    add_missing_partners(domain, rounds);
    steps.resize(std::max(steps.size(), rounds.size() * ways.size()));
    for (std::size_t step = 0; step < rounds.size() * ways.size(); ++step) {
      const std::size_t way = step % ways.size();
      for (const auto& [one, other] : rounds[step / ways.size()]) {
        auto& test = tests[{one.index, other.index, way}];
        if (!test)
          test = std::make_shared<const Test>(test_of(one.index, other.index, ways.at(way), options));
        steps[step].push_back({test, {one.host, other.host}});
      }
    }
  }
  steps.push_back(results_of_strays(domains));
  return steps;
}

}  // namespace
}  // namespace nvlink

Suite nvlink_suite() {
  return {.name = nvlink_suite_name,
          .summary = "SM and DMA reads and writes between the GPUs of hosts that share an NVLink domain",
          .plan_fleet = nvlink::plan,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(nvlink::measure)};
}

}  // namespace shakedown::suites
