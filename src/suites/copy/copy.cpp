#include "suites/copy/copy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "model/packing.hpp"
#include "suites/copy/duration.hpp"
#include "suites/copy/loads.hpp"

namespace shakedown::suites {
namespace copy {
namespace {

// Ten times an H100's L2 cache, and what nvbandwidth uses.
constexpr Bytes default_size = 512 * MiB;
// Tests on all GPUs at once hold a pair of buffers for each leg.
constexpr Bytes largest_crowd_size = 128 * MiB;
constexpr int first_capability_with_tma = 90;

using Engines = std::vector<Method>;
constexpr std::array usual_engines{Method::sm, Method::dma};

const char* name_of(Method engine) {
  return engine == Method::sm ? "sm" : engine == Method::dma ? "dma" : "tma";
}
const char* title_of(Method engine) {
  return engine == Method::sm ? "SM" : engine == Method::dma ? "DMA" : "TMA";
}

// Describes tests, and keeps them until they are taken as rounds.
class Catalogue {
 public:
  Catalogue(const Host& host, const Options& options)
      : host_{host},
        size_{options.size().value_or(default_size)},
        tries_tma_{options.profile == Profile::full} {}

  // The tests that follow have this size, and carry it in their name.
  void sweep_at(Bytes size) {
    size_ = size;
    swept_ = true;
    tries_tma_ = false;
  }

  // As many at once as share nothing.
  void take_packed(std::vector<Round>& rounds) {
    std::ranges::move(pack(std::exchange(tests_, {})), std::back_inserter(rounds));
  }

  // A chase has one load in flight, so it disturbs no other.
  void take_chases(std::vector<Round>& rounds) {
    Round& round = rounds.emplace_back();
    for (LoadingTest& chase : std::exchange(tests_, {}))
      round.emplace_back(std::move(chase.test)).shares_nothing = true;
  }

  void take_one_by_one(std::vector<Round>& rounds) {
    for (LoadingTest& crowd : std::exchange(tests_, {})) rounds.push_back({std::move(crowd.test)});
  }

  void add_local(const Gpu& gpu, bool both_ways) {
    const std::string part = gpu_part(gpu.index);
    const char* word = both_ways ? "and" : "to";
    for (const Method engine : engines_of(gpu, !both_ways)) {
      add({.name = fmt::format("{}_{}_{}_by_{}", part, word, part, name_of(engine)),
           .metric = fmt::format("copy/local{}/{}", both_ways ? "_both_ways" : "", name_of(engine)),
           .resource = Resource::hbm,
           .cell = {both_ways ? "Inside a GPU, two at once" : "Inside a GPU", part, title_of(engine)}},
          {engine, std::vector<Leg>(both_ways ? 2 : 1, {gpu.index, gpu.index, gpu.index})});
    }
  }

  void add_host(const Gpu& gpu, int numa, bool both_ways) {
    const std::string part = gpu_part(gpu.index);
    const Leg in{host, gpu.index, gpu.index};
    const Leg out{gpu.index, host, gpu.index};
    for (const bool inward : {true, false}) {
      const char* word = both_ways ? "and" : "to";
      const std::string ends =
          inward ? fmt::format("cpu_{}_{}", word, part) : fmt::format("{}_{}_cpu", part, word);
      const char* title = both_ways ? "CPU and GPU" : inward ? "CPU to GPU" : "GPU to CPU";
      std::vector legs{inward ? in : out};
      if (both_ways) legs.push_back(inward ? out : in);
      for (const Method engine : engines_of(gpu, !both_ways && numa == gpu.binding.memory_numa)) {
        add({.name = fmt::format("{}_by_{}_under_numa{}", ends, name_of(engine), numa),
             .parts = {part, numa_part(numa)},
             .metric = fmt::format("copy/{}/{}/{}",
                                   both_ways ? "cpu_and_gpu"
                                   : inward  ? "cpu_to_gpu"
                                             : "gpu_to_cpu",
                                   name_of(engine), distance(gpu, numa)),
             .resource = Resource::pcie,
             .cell = {fmt::format("{}, {}", title, title_of(engine)), part, numa_part(numa)}},
            {engine, legs, numa});
      }
    }
  }

  void add_pair(const Gpu& from, const Gpu& to, bool both_ways) {
    for (const bool write : {true, false}) {
      const char* verb = write ? "write" : "read";
      std::vector<Leg> legs{{from.index, to.index, write ? from.index : to.index}};
      if (both_ways) legs.push_back({to.index, from.index, write ? to.index : from.index});
      for (const Method engine : engines_of(write ? from : to, !both_ways)) {
        add({.name = fmt::format("gpu{}_{}_gpu{}_{}_by_{}", from.index, both_ways ? "and" : "to", to.index,
                                 verb, name_of(engine)),
             .metric = fmt::format("copy/gpu_{}_gpu/{}/{}/{}", both_ways ? "and" : "to", name_of(engine),
                                   verb, link_kind(from, to)),
             .resource = Resource::peer_link,
             .cell = {fmt::format("GPU (row) {} GPU, {} {}", both_ways ? "and" : "to", title_of(engine),
                                  verb),
                      gpu_part(from.index), gpu_part(to.index)}},
            {engine, legs});
      }
    }
  }

  void add_host_latency(const Gpu& gpu, int numa) {
    add({.name = fmt::format("gpu{}_to_cpu_latency_under_numa{}", gpu.index, numa),
         .parts = {gpu_part(gpu.index), numa_part(numa)},
         .metric = fmt::format("copy/latency/cpu/{}", distance(gpu, numa)),
         .resource = Resource::pcie,
         .cell = {"Latency to CPU memory", gpu_part(gpu.index), numa_part(numa)}},
        {Method::chase, {{host, gpu.index, gpu.index}}, numa});
  }

  void add_peer_latency(const Gpu& reader, const Gpu& holder) {
    add({.name = fmt::format("gpu{}_to_gpu{}_latency", reader.index, holder.index),
         .metric = "copy/latency/gpu/" + link_kind(reader, holder),
         .resource = Resource::peer_link,
         .cell = {"Latency from GPU (row) to GPU", gpu_part(reader.index), gpu_part(holder.index)}},
        {Method::chase, {{holder.index, reader.index, reader.index}}});
  }

  // These show a shared switch uplink or a missing DIMM, which one copy alone does not fill.
  void add_crowds() {
    std::vector<Leg> in;
    std::vector<Leg> out;
    std::vector<Leg> all_pairs;
    for (const Gpu& gpu : host_.gpus) {
      in.push_back({host, gpu.index, gpu.index});
      out.push_back({gpu.index, host, gpu.index});
    }
    add_crowd("cpu_to_gpu_all", "cpu_to_all", {"All GPUs at once", "CPU to all"}, Resource::pcie, in);
    add_crowd("gpu_all_to_cpu", "all_to_cpu", {"All GPUs at once", "all to CPU"}, Resource::pcie, out);
    for (const Gpu& hub : host_.gpus) {
      std::vector<Leg> outward;
      std::vector<Leg> inward;
      for (const Gpu& other : host_.gpus) {
        if (other.index == hub.index) continue;
        outward.push_back({hub.index, other.index, hub.index});
        inward.push_back({other.index, hub.index, other.index});
      }
      const std::string part = gpu_part(hub.index);
      add_crowd(part + "_to_gpu_all_write", "one_to_all", {"One to all", part}, Resource::peer_link, outward);
      add_crowd("gpu_all_to_" + part + "_write", "all_to_one", {"All to one", part}, Resource::peer_link,
                inward);
    }
    // In rounds in which every GPU sends once and receives once.
    const std::size_t count = host_.gpus.size();
    for (std::size_t shift = 1; shift < count; ++shift) {
      for (std::size_t from = 0; from < count; ++from) {
        all_pairs.push_back(
            {host_.gpus[from].index, host_.gpus[(from + shift) % count].index, host_.gpus[from].index});
      }
    }
    add_crowd("gpu_all_to_gpu_all_write", "all_to_all", {"All GPUs at once", "all to all"},
              Resource::peer_link, all_pairs);
  }

 private:
  // The bulk engine takes the same links as the SMs, so the plain paths are enough to prove it.
  Engines engines_of(const Gpu& driver, bool is_plain_path) const {
    Engines engines{usual_engines.begin(), usual_engines.end()};
    if (tries_tma_ && is_plain_path && driver.compute_capability >= first_capability_with_tma)
      engines.push_back(Method::tma);
    return engines;
  }

  void add_crowd(const std::string& name, const char* kind, Cell cell, Resource resource,
                 const std::vector<Leg>& legs) {
    std::multiset<std::string> links;
    for (const Leg& leg : legs) {
      if (leg.from != host && leg.to != host)
        links.insert(link_kind(*host_.find_gpu(leg.from), *host_.find_gpu(leg.to)));
    }
    std::string shape = links.empty() ? fmt::format("{}", legs.size()) : "";
    for (auto link = links.begin(); link != links.end(); link = links.upper_bound(*link)) {
      shape += fmt::format("{}{}x{}", shape.empty() ? "" : "+", links.count(*link), *link);
    }
    for (const Method engine : usual_engines) {
      cell.column = title_of(engine);
      add({.name = fmt::format("{}_by_{}", name, name_of(engine)),
           .elastic = true,
           .metric = fmt::format("copy/{}/{}/{}", kind, name_of(engine), shape),
           .resource = resource,
           .bytes = std::min(size_, largest_crowd_size),
           .cell = cell},
          {engine, legs});
    }
  }

  void add(Test test, const Route& route) {
    const bool is_chase = route.method == Method::chase;
    test.unit = is_chase ? "ns" : "GB/s";
    test.lower_is_better = is_chase;
    test.tolerance = is_chase ? Tolerance::unjudged : Tolerance::link;
    if (test.bytes == 0 && !is_chase) test.bytes = size_;
    for (const Leg& leg : route.legs) {
      for (const int end : {leg.to, leg.from}) {
        if (end != host && std::find(test.gpus.begin(), test.gpus.end(), end) == test.gpus.end())
          test.gpus.push_back(end);
      }
      const PeerLink* link = leg.from == host ? nullptr : host_.find_gpu(leg.from)->link_to(leg.to);
      if (link != nullptr && !link->accessible) {
        test.skip =
            Skip{Status::not_applicable, fmt::format("gpu{} has no peer access to gpu{}", leg.from, leg.to)};
      }
    }
    if (swept_) {
      test.name += "_at_" + format_size(size_);
      const bool is_local = test.resource == Resource::hbm;
      test.cell = {test.cell.table + " by size", format_size(size_), is_local ? test.cell.column : "median"};
    }
    test.params = to_params(route);
    test.expected = expected_time(route, test.bytes, host_);
    tests_.push_back({std::move(test), loads_of(route, host_)});
  }

  // Remote memory is slower by design, so it is compared only with memory that is as far away.
  std::string distance(const Gpu& gpu, int numa) const {
    const NumaNode* home = host_.find_numa(gpu.numa.value_or(-1));
    const NumaNode& memory = *host_.find_numa(numa);
    if (home == nullptr) return fmt::format("gpu{}_numa{}", gpu.index, numa);
    if (home->id == numa) return "local";
    if (memory.cores.empty())
      return fmt::format("{}_cpuless", home->package == memory.package ? "near" : "remote");
    return home->package == memory.package ? "near" : "remote";
  }

  // Over PCIe, speed depends on how far up the tree the two GPUs meet.
  static std::string link_kind(const Gpu& from, const Gpu& to) {
    const PeerLink* link = from.link_to(to.index);
    std::string kind = link != nullptr ? link->kind : "unknown";
    if (kind != "pcie") return kind;
    if (from.shares_switch_with(to)) return "pcie_switch";
    return from.numa == to.numa ? "pcie_root" : "pcie_remote";
  }

  const Host& host_;
  Bytes size_;
  bool tries_tma_;
  bool swept_ = false;
  std::vector<LoadingTest> tests_;
};

// The largest first, so that its buffers serve the rest.
std::vector<Bytes> swept_sizes(const Options& options) {
  std::vector<Bytes> sizes = options.sweep(4 * KiB, GiB);
  std::ranges::reverse(sizes);
  return sizes;
}

void add_local_copies(const Host& host, const Options& options, std::vector<Round>& rounds) {
  Catalogue catalogue{host, options};
  for (const Gpu& gpu : host.gpus) {
    for (const bool both_ways : {false, true}) catalogue.add_local(gpu, both_ways);
  }
  for (const Bytes size : swept_sizes(options)) {
    catalogue.sweep_at(size);
    for (const Gpu& gpu : host.gpus) catalogue.add_local(gpu, false);
  }
  catalogue.take_packed(rounds);
}

void add_every_link(const Host& host, const Options& options, std::vector<Round>& rounds) {
  Catalogue catalogue{host, options};
  for (const Gpu& gpu : host.gpus) {
    for (const NumaNode& node : host.numa_nodes) {
      if (!node.holds_host_memory) continue;
      for (const bool both_ways : {false, true}) catalogue.add_host(gpu, node.id, both_ways);
    }
    for (const Gpu& to : host.gpus) {
      if (gpu.index != to.index) catalogue.add_pair(gpu, to, false);
      if (gpu.index < to.index) catalogue.add_pair(gpu, to, true);
    }
  }
  catalogue.take_packed(rounds);
  if (host.gpus.size() > 1) catalogue.add_crowds();
  catalogue.take_one_by_one(rounds);
}

void add_latencies(const Host& host, const Options& options, std::vector<Round>& rounds) {
  Catalogue catalogue{host, options};
  for (const NumaNode& node : host.numa_nodes) {
    if (!node.holds_host_memory) continue;
    for (const Gpu& gpu : host.gpus) catalogue.add_host_latency(gpu, node.id);
    catalogue.take_chases(rounds);
  }
  const std::size_t count = host.gpus.size();
  for (std::size_t shift = 1; shift < count; ++shift) {
    for (std::size_t reader = 0; reader < count; ++reader)
      catalogue.add_peer_latency(host.gpus[reader], host.gpus[(reader + shift) % count]);
    catalogue.take_chases(rounds);
  }
}

// One way only: to and from each GPU's own host memory, and to the next GPU.
void add_link_sweep(const Host& host, const Options& options, std::vector<Round>& rounds) {
  Catalogue catalogue{host, options};
  const std::size_t count = host.gpus.size();
  for (const Bytes size : swept_sizes(options)) {
    catalogue.sweep_at(size);
    for (std::size_t at = 0; at < count; ++at) {
      const Gpu& gpu = host.gpus[at];
      catalogue.add_host(gpu, gpu.binding.memory_numa, false);
      if (count > 1) catalogue.add_pair(gpu, host.gpus[(at + 1) % count], false);
    }
  }
  catalogue.take_packed(rounds);
}

std::vector<Round> plan(const Host& host, const Options& options) {
  std::vector<Round> rounds;
  // Each GPU is first tried in a worker of its own, so that a bad one is known before it can spoil others.
  add_local_copies(host, options, rounds);
  add_every_link(host, options, rounds);
  add_latencies(host, options, rounds);
  add_link_sweep(host, options, rounds);
  return rounds;
}

}  // namespace

JsonText to_params(const Route& route) {
  Json params{{"method", route.method}};
  for (const Leg& leg : route.legs) params["legs"].push_back({leg.from, leg.to, leg.driver});
  if (route.numa) params["numa"] = *route.numa;
  return params;
}

Route to_route(const JsonText& params) {
  const Json json = params.parse();
  Route route{.method = json.at("method")};
  for (const Json& leg : json.at("legs")) route.legs.push_back({leg.at(0), leg.at(1), leg.at(2)});
  if (json.contains("numa")) route.numa = json["numa"];
  return route;
}

}  // namespace copy

Suite copy_suite() {
  return {.name = "copy",
          .summary = "SM and DMA copies between host memory and GPUs and among GPUs, and load latency",
          .plan_host = copy::plan,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(copy::measure)};
}

}  // namespace shakedown::suites
