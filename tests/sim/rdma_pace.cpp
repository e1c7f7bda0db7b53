#include "tests/sim/rdma_pace.hpp"

#include <algorithm>

#include "tests/sim/switches.hpp"

namespace shakedown::sim {
namespace {

// perftest gives 392 Gbit/s on a port of 400.
constexpr double payload_share = 0.98;

// Through the adapter and over PCIe, to or from the memory. A loopback crosses nothing else.
double inner_gb_per_s(const RdmaEnd& end) {
  const Part nic = end.adapter();
  double rate = payload_share * nic.nic_gb_per_s() / nic.value("slow_cable", 1);
  if (end.gpu < 0) return std::min(rate, nic.pcie_gb_per_s());
  const Part gpu{end.host, gpu_part(end.gpu)};
  for (const Links& links :
       {below_the_fork(gpu.links(), nic.links()), below_the_fork(nic.links(), gpu.links())}) {
    for (const std::size_t link : links) rate = std::min(rate, link_gb_per_s(end.host, link));
  }
  return rate * gpu.value("slow_gpudirect", 1);
}

bool is_cut(const Part& nic) { return nic.has("port_down") || nic.has("port_drops_packets"); }

}  // namespace

std::optional<RdmaPace> pace_between(const RdmaEnd& from, const RdmaEnd& to) {
  const Part sender = from.adapter();
  const Part receiver = to.adapter();
  RdmaPace pace{
      .gb_per_s = std::min(inner_gb_per_s(from), inner_gb_per_s(to)),
      .round_trip_s = 2e-6,
      .corrupts = sender.suffers("corrupts_sent_data", "") ||
                  (from.gpu >= 0 && Part{from.host, gpu_part(from.gpu)}.suffers("corrupts_sent_data", ""))};
  if (from.is_on_nic_of(to)) return pace;
  const double share = share_of_own_flow();
  if (is_cut(sender) || is_cut(receiver) || share == 0) return std::nullopt;
  const double wire = payload_share * std::min(sender.nic_gb_per_s(), receiver.nic_gb_per_s());
  pace.gb_per_s = std::min({pace.gb_per_s, wire * scenario().path_fraction(from.host, sender.name, to.host),
                            payload_share * sender.port_gb_per_s() * share});
  pace.round_trip_s = 3.5e-6;
  return pace;
}

}  // namespace shakedown::sim
