#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "core/error.hpp"
#include "rdma/queue_pair.hpp"

namespace shakedown::rdma {
namespace {

// Each try waits 4.096 us times two to this power. NCCL's 20 would take half of a deadline.
constexpr std::uint8_t ack_timeout = 17;
// Soft-RoCE takes the usual 7 to mean for ever.
constexpr std::uint8_t retries = 6;

std::uint32_t random_packet_number() {
  static std::minstd_rand random{std::random_device{}()};
  return static_cast<std::uint32_t>(random()) & 0xffffffU;
}

bool share_a_subnet(const Port& one, const Port& other) {
  return std::equal(one.gid.bytes.begin(), one.gid.bytes.begin() + 8, other.gid.bytes.begin());
}

// With no flow label, the driver derives RoCE's UDP port from the two queue pairs' numbers. So each queue
// pair is hashed to a route of its own, as a job's are.
ibv_ah_attr route_between(const Port& own, const Port& other, const Settings& settings) {
  ibv_ah_attr route{.dlid = other.lid, .sl = settings.service_level, .port_num = own.number};
  if (!own.needs_global_route && !other.needs_global_route && share_a_subnet(own, other)) return route;
  route.is_global = 1;
  std::ranges::copy(other.gid.bytes, route.grh.dgid.raw);
  route.grh.sgid_index = static_cast<std::uint8_t>(own.gid.index);
  route.grh.hop_limit = 255;
  route.grh.traffic_class = settings.traffic_class;
  return route;
}

}  // namespace

QueuePair::QueuePair(const Device& device, ibv_cq* completions, unsigned depth)
    : device_{device}, first_packet_{random_packet_number()} {
  ibv_qp_init_attr wanted{
      .send_cq = completions,
      .recv_cq = completions,
      .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  handle_.reset(verbs().create_qp(device.domain(), &wanted));
  if (!handle_) refuse("make a queue pair on " + device.name(), errno);
}

void QueuePair::modify(ibv_qp_attr attributes, int mask, const char* step) const {
  const int error = verbs().modify_qp(handle_.get(), &attributes, IBV_QP_STATE | mask);
  if (error == 0) return;
  // Under RoCE the kernel looks the peer's Ethernet address up here.
  if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH) {
    device_.require_active_ports();
    throw RemoteError{
        fmt::format("{} cannot reach its peer's address: {}", device_.name(), std::strerror(error)),
        "check the cables and switch ports of both ends, and their IP routes"};
  }
  refuse(fmt::format("{} a queue pair of {}", step, device_.name()), error);
}

void QueuePair::connect(const Port& own, const Port& other, Identity peer) {
  const Settings& settings = device_.settings();
  modify({.qp_state = IBV_QPS_INIT,
          .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
          .pkey_index = settings.pkey_index,
          .port_num = own.number},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, "set up");
  modify({.qp_state = IBV_QPS_RTR,
          .path_mtu = std::min(own.mtu, other.mtu),
          .rq_psn = peer.first_packet,
          .dest_qp_num = peer.number,
          .ah_attr = route_between(own, other, settings),
          .max_dest_rd_atomic = 1,
          .min_rnr_timer = 12},
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER,
         "connect");
  modify({.qp_state = IBV_QPS_RTS,
          .sq_psn = first_packet_,
          .max_rd_atomic = 1,
          .timeout = ack_timeout,
          .retry_cnt = retries,
          .rnr_retry = retries},
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
         "start");
}

void QueuePair::post(Write write) const {
  ibv_send_wr request{.wr_id = write.id,
                      .sg_list = &write.from,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {.remote_addr = write.to, .rkey = write.remote_key};
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(handle_.get(), &request, &refused))
    refuse("post a write on " + device_.name(), error);
}

}  // namespace shakedown::rdma
