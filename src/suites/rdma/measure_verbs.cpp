#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/nic_ends.hpp"
#include "model/setup_error.hpp"
#include "suites/rdma/measure.hpp"
#include "suites/rdma/member.hpp"
#include "suites/rdma/tests.hpp"

namespace shakedown::suites::raw_rdma {
namespace {

// Every member takes the same number of samples of the same length, so that those who start together end so.
Samples time_writes(rdma::Flow& flow, Traffic traffic, const Options& options) {
  const Seconds burst = burst_time(traffic, options);
  return sample({.least = bursts, .most = bursts, .time_cap = Seconds{2}}, [&] {
    const rdma::Burst done = flow.write_for(burst);
    return done.took / static_cast<double>(done.writes);
  });
}

Json describe(const rdma::Device& device, const rdma::Flow& flow, const rdma::Shape& shape) {
  const rdma::Port& port = device.ports().front();
  Json details{{"device", device.name()},
               {"memory", flow.buffer().kind()},
               {"queue_pairs", shape.queue_pairs},
               {"mtu_bytes", 128U << static_cast<unsigned>(port.mtu)},
               {"service_level", device.settings().service_level}};
  if (port.is_roce)
    details.update({{"gid_index", port.gid.index}, {"traffic_class", device.settings().traffic_class}});
  return details;
}

// Only the first member writes. The second checks the data, and gives the first's figure as its own.
Measurement measure_one_way(TaskContext& context, unsigned queue_pairs) {
  const rdma::Shape shape{context.test.bytes, queue_pairs, 1};
  const rdma::Device device = open_own_adapter(context);
  rdma::Flow flow{device, shape, own_memory(context)};
  const bool writes = context.member.index == 0;
  flow.connect(context.all_gather(flow.offer()).at(writes ? 1 : 0));
  context.start_together();
  Samples samples = writes ? time_writes(flow, Traffic::uplinks, context.options) : Samples{};
  const std::string own = writes ? Json(gb_per_s(shape.message, median(samples))).dump() : "";
  const double value = Json::parse(context.all_gather(own).front());
  if (!writes) flow.check();
  return {.value = value, .samples = std::move(samples), .details = describe(device, flow, shape)};
}

Measurement measure_flow(TaskContext& context, Traffic traffic) {
  const Test& test = context.test;
  const Membership& member = context.member;
  const rdma::Shape shape =
      traffic == Traffic::latency ? rdma::Shape{test.bytes, 1, 1} : rdma::Shape{test.bytes};
  const rdma::Device device = open_own_adapter(context);
  rdma::Flow flow{device, shape, own_memory(context)};
  const bool is_loopback = member.count == 1;
  flow.connect(is_loopback ? flow.offer()
                           : context.all_gather(flow.offer()).at(static_cast<std::size_t>(1 - member.index)));
  context.start_together();
  Samples samples;
  for (int turn = 0; turn < (traffic == Traffic::both_ways ? 1 : member.count); ++turn) {
    if (traffic == Traffic::both_ways || turn == member.index)
      samples = time_writes(flow, traffic, context.options);
    if (!is_loopback) context.all_gather("");
  }
  // The adapter has been tried from host memory by now, so the GPU is the likelier.
  flow.check(is_loopback ? std::vector(test.parts.rbegin(), test.parts.rend()) : std::vector<std::string>{});
  const Seconds each = median(samples);
  return {.value = traffic == Traffic::latency ? each.count() * 1e6 : gb_per_s(test.bytes, each),
          .samples = std::move(samples),
          .details = describe(device, flow, shape)};
}

}  // namespace

rdma::Device open_own_adapter(const TaskContext& context) {
  const auto member = static_cast<std::size_t>(context.member.index);
  const Json ends = context.test.params.parse().at("ends");
  const Json& end = ends.at(member % ends.size());
  return {context.host.find_nic(nic_of_member(context.test, member))->device, end.at("ports"),
          rdma::parse_settings(end.at("variables"))};
}

rdma::MakeBuffer own_memory(const TaskContext& context) {
#if SHAKEDOWN_HAS_CUDA
  if (!context.gpus.empty()) return rdma::in_gpu_memory(context.gpus.front());
#endif
  return rdma::in_host_memory(context.binding.memory_numa);
}

Measurement measure(TaskContext& context) {
  const Json params = context.test.params.parse();
  try {
    const auto traffic = from_name<Traffic>(params.at("traffic").get<std::string>());
    return traffic == Traffic::uplinks ? measure_one_way(context, params.at("queue_pairs"))
                                       : measure_flow(context, traffic);
  } catch (const RemoteError&) {
    if (!params.at("optional")) throw;
    throw NotApplicable{"these two ports do not reach each other, and may be on separate fabrics by design"};
  } catch (const SetupError& error) {
    if (!params.at("optional")) throw;
    throw NotApplicable{error.advice.cause};
  }
}

}  // namespace shakedown::suites::raw_rdma
