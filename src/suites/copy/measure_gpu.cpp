#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "gpu/timer.hpp"
#include "kernels/chase.hpp"
#include "suites/copy/flow.hpp"

namespace shakedown::suites::copy {
namespace {

constexpr Sampling sampling{.least = 5, .precision = 0.01, .time_cap = time_cap};
constexpr Seconds batch_over_pcie{0.002};

Samples sample_host_link(const Route& route, Flow& flow, gpu::Timer& timer) {
  const bool both_ways = route.legs.size() == 2;
  if (route.method == Method::sm) both_ways ? flow.concentrate() : flow.choose_grid(timer);
  const int repeats = gpu::repeats_to_fill(batch_over_pcie, flow.warm_up(timer));
  if (route.method == Method::dma && both_ways) flow.balance(timer);
  Sampling warm = sampling;
  warm.warm_ups = 0;
  return sample(warm, [&] {
    const Seconds took =
        route.method == Method::dma ? flow.time_by_leg(timer) : timer.time([&] { flow.enqueue(); }, repeats);
    flow.check();
    return took;
  });
}

Samples sample_flow(const TaskContext& context, const Route& route, Flow& flow, gpu::Timer& timer) {
  const Test& test = context.test;
  // Below this, the ends of a copy weigh as much as the link, and there is nothing to fit.
  if (test.resource == Resource::pcie && context.gpus.size() == 1 && test.bytes >= 16 * MiB)
    return sample_host_link(route, flow, timer);
  return timer.sample(
      sampling, [&] { flow.enqueue(); }, test.resource == Resource::pcie ? batch_over_pcie : batch_time,
      [&] { flow.check(); });
}

// Between the host and a GPU, one SM kernel carries both directions, so they cannot be timed apart.
bool has_two_timed_directions(const Route& route, const Flow& flow) {
  const std::vector<Leg>& legs = route.legs;
  return legs.size() == 2 && legs[0].from != legs[0].to && legs[0].from == legs[1].to &&
         legs[0].to == legs[1].from && flow.streams().size() == 2;
}

Json directions_of(Flow& flow, gpu::Timer& timer) {
  if (!flow.was_timed_by_leg()) {
    flow.time_by_leg(timer);
    flow.check();
  }
  Json directions = Json::array();
  for (const Flow::LegSpeed& leg : flow.leg_speeds())
    directions.push_back({{"from", leg.from}, {"to", leg.to}, {"gb_per_s", leg.gb_per_s}});
  return directions;
}

Measurement measure_bandwidth(TaskContext& context, const Route& route, Pool& pool) {
  Flow flow{route, context.host, context.test.bytes, pool};
  gpu::Timer timer{flow.streams(), pool.take_gate()};
  context.start_together();
  Samples samples = sample_flow(context, route, flow, timer);

  const double value = gb_per_s(flow.bytes(), median(samples));
  Json details{{"payload_bytes", flow.bytes()}};
  if (const auto nodes = flow.page_nodes(); !nodes.empty()) details["page_nodes"] = nodes;
  if (context.test.resource == Resource::hbm) {
    details["traffic_gb_per_s"] = 2 * value;
    details["fits_in_l2"] = 2 * flow.bytes() <= context.gpus.front().l2_cache;
  }
  if (has_two_timed_directions(route, flow)) details["directions"] = directions_of(flow, timer);
  if (flow.shape().passes > 1) details["passes"] = flow.shape().passes;
  if (!timer.gated()) details["includes_launch_cost"] = true;
  return {.value = value, .samples = std::move(samples), .details = details};
}

Measurement measure_latency(TaskContext& context, const Route& route, Pool& pool) {
  // Within one page of the GPU's, so that the figure is the link's and not the address translation's.
  constexpr std::uint64_t slots = 4096;
  constexpr std::uint64_t hops = 2048;
  constexpr Bytes size = slots * sizeof(kernels::ChainSlot);
  const Leg& leg = route.legs.front();
  const Gpu& reader = *context.host.find_gpu(leg.driver);
  const auto under_way = pool.begin_test();
  const gpu::Stream& stream = pool.context_of(reader).stream;
  const Gpu* holder = context.host.find_gpu(leg.from);
  if (holder != nullptr) gpu::enable_peer_access(stream.device(), pool.context_of(*holder).stream.device());
  const Pool::BufferLease chain = holder != nullptr ? pool.take_on_gpu(*holder, size)
                                                    : pool.take_on_host(reader, route.numa.value(), size);
  const Pool::BufferLease sum_buffer = pool.take_on_gpu(reader, sizeof(std::uint64_t));
  auto* sum = reinterpret_cast<std::uint64_t*>(sum_buffer->data());

  std::vector<kernels::ChainSlot> links(slots);
  for (std::uint64_t slot = 0; slot < slots; ++slot) links[slot].next = next_in_chain(slot, slots);
  std::uint64_t expected = 0;
  for (std::uint64_t hop = 0, slot = 0; hop < hops; ++hop) expected += slot = links[slot].next;
  gpu::copy(stream, chain->data(), links.data(), size);
  gpu::fill(stream, sum, 0xff, sizeof *sum);
  stream.wait();

  context.start_together();
  const auto chase = [&] {
    gpu::check(kernels::chase(reinterpret_cast<const kernels::ChainSlot*>(chain->data()), slots, hops, sum,
                              stream.use()),
               "launch the pointer chase");
  };
  gpu::Timer timer{{&stream}, pool.take_gate()};
  Samples samples = timer.sample(sampling, chase, Seconds{0}, [&] {
    const std::uint64_t found = gpu::download(stream, sum, 1).front();
    if (found != expected)
      throw WrongData{
          fmt::format("the pointer chase went astray: its checksum is {}, not {}", found, expected)};
  });
  for (Seconds& sample : samples) sample /= hops;
  return {.value = median(samples).count() * 1e9, .samples = samples};
}

}  // namespace

Measurement measure(TaskContext& context) {
  Route route = to_route(context.test.params);
  const auto is_left_out = [&](int place) {
    return place != host && std::none_of(context.gpus.begin(), context.gpus.end(),
                                         [&](const Gpu& gpu) { return gpu.index == place; });
  };
  std::erase_if(route.legs, [&](const Leg& leg) { return is_left_out(leg.from) || is_left_out(leg.to); });
  if (route.legs.empty())
    throw NotRun{"the GPU at the centre of this test is left out", "see the finding on it"};
  Pool& pool = context.cache.get<Pool>();
  return route.method == Method::chase ? measure_latency(context, route, pool)
                                       : measure_bandwidth(context, route, pool);
}

}  // namespace shakedown::suites::copy
