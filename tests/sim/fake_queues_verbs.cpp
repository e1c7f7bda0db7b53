// libibverbs' queue pairs and completion queues, for RDMA writes on reliable connections.

#include <algorithm>
#include <cstring>

#include "tests/sim/stand_ins.hpp"
#include "tests/sim/switches.hpp"
#include "tests/sim/verbs_objects.hpp"

namespace shakedown::sim::verbs {
namespace {

constexpr std::size_t corrupted_offset = 11136;
// A fault may begin mid-run, but looking for one costs more than a write.
constexpr double look_for_faults_every_s = 0.1;

int attributes_needed(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
    return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
    return IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
           IBV_QP_MAX_QP_RD_ATOMIC;
  }
  return -1;
}

void find_peer(QueuePair& pair, std::uint32_t key) {
  const auto owner = static_cast<pid_t>(key >> descriptor_bits);
  pair.peer = SharedMemory::open(queue_pair_kind, owner, static_cast<int>(pair.header().peer_number));
  pair.target = SharedMemory::open(region_kind, owner, static_cast<int>(key % (1U << descriptor_bits)));
  pair.target_key = key;
  pair.pace.reset();
}

bool is_answered(const QueuePair& pair) {
  if (!pair.peer) return false;
  const QueuePairHeader& own = pair.header();
  const QueuePairHeader& other = *pair.peer->data<QueuePairHeader>();
  return other.receives && other.address == own.peer_address && other.peer_address == own.address &&
         other.peer_number == pair.qp_num && other.first_packet == pair.first_packet;
}

ibv_wc_status deliver(QueuePair& pair, const ibv_send_wr& request) {
  if (pair.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
  const ibv_sge& from = *request.sg_list;
  const auto source = regions().find(from.lkey);
  if (source == regions().end() || !source->second->header().covers(from.addr, from.length))
    return IBV_WC_LOC_PROT_ERR;
  if (request.wr.rdma.rkey != pair.target_key) find_peer(pair, request.wr.rdma.rkey);
  if (!is_answered(pair)) return IBV_WC_RETRY_EXC_ERR;
  if (!pair.target) return IBV_WC_REM_ACCESS_ERR;

  const RegionHeader& own = source->second->header();
  const RegionHeader& target = *pair.target->data<RegionHeader>();
  const char* bytes = static_cast<const char*>(source->second->addr) + (from.addr - own.address);
  if (!pair.pace || virtual_time() > pair.paced_at + look_for_faults_every_s) {
    pair.pace = pace_between(own.end, target.end);
    pair.paced_at = virtual_time();
    pair.scale = scale_of(bytes);
  }
  if (!pair.pace) return IBV_WC_RETRY_EXC_ERR;
  const unsigned access = target.access & pair.peer->data<QueuePairHeader>()->access;
  if ((access & IBV_ACCESS_REMOTE_WRITE) == 0 || !target.covers(request.wr.rdma.remote_addr, from.length))
    return IBV_WC_REM_ACCESS_ERR;

  char* to = pair.target->data() + RegionHeader::header_size + (request.wr.rdma.remote_addr - target.address);
  // A stand-in is written thousands of times over. Its first word shows whether it is already there.
  if (pair.scale > 1 && std::memcmp(to, bytes, 8) == 0) return IBV_WC_SUCCESS;
  std::memcpy(to, bytes, from.length);
  if (pair.pace->corrupts) to[corrupted_offset % from.length] ^= 0x10;
  return IBV_WC_SUCCESS;
}

}  // namespace

int post_send(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** refused) {
  auto& pair = static_cast<QueuePair&>(*handle);
  auto& queue = static_cast<CompletionQueue&>(*pair.send_cq);
  *refused = request;
  if (pair.state < IBV_QPS_RTS || request->opcode != IBV_WR_RDMA_WRITE || request->num_sge != 1)
    return EINVAL;
  if (pair.in_flight == pair.depth) return ENOMEM;
  const ibv_wc_status status = deliver(pair, *request);
  double time = virtual_time();
  if (status != IBV_WC_SUCCESS) {
    pair.state = IBV_QPS_ERR;
  } else if (pair.pace) {
    queue.wire_free_at = std::max(queue.wire_free_at, time) +
                         request->sg_list->length * pair.scale / (pair.pace->gb_per_s * 1e9);
    time = queue.wire_free_at + pair.pace->round_trip_s;
  }
  ++pair.in_flight;
  queue.entries.push_back({&pair, request->wr_id, status, time});
  return 0;
}

// It never waits: it moves the clock on instead. Half of the writes stay in flight, so the wire stays busy.
int poll_cq(ibv_cq* handle, int most, ibv_wc* completions) {
  auto& entries = static_cast<CompletionQueue&>(*handle).entries;
  const int count = std::min(most, static_cast<int>((entries.size() + 1) / 2));
  for (int index = 0; index < count; ++index) {
    const CompletionQueue::Entry& entry = entries.front();
    completions[index] = {
        .wr_id = entry.id, .status = entry.status, .opcode = IBV_WC_RDMA_WRITE, .qp_num = entry.pair->qp_num};
    virtual_time() = std::max(virtual_time(), entry.time);
    --entry.pair->in_flight;
    entries.pop_front();
  }
  return count;
}

extern "C" {

ibv_cq* ibv_create_cq(ibv_context* context, int size, void* /*user*/, ibv_comp_channel* /*channel*/,
                      int /*vector*/) {
  return new CompletionQueue{{.context = context, .cqe = size}};
}

int ibv_destroy_cq(ibv_cq* handle) {
  delete static_cast<CompletionQueue*>(handle);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  auto* pair = new QueuePair{{.context = domain->context, .pd = domain, .send_cq = wanted->send_cq}};
  pair->qp_num = static_cast<std::uint32_t>(pair->shared.descriptor());
  pair->depth = wanted->cap.max_send_wr;
  pair->header().address = address_of(this_host(), nic_of(domain->context));
  return pair;
}

int ibv_modify_qp(ibv_qp* handle, ibv_qp_attr* wanted, int mask) {
  auto& pair = static_cast<QueuePair&>(*handle);
  if (mask != attributes_needed(pair.state, wanted->qp_state)) return EINVAL;
  QueuePairHeader& header = pair.header();
  if (wanted->qp_state == IBV_QPS_INIT) header.access = wanted->qp_access_flags;
  if (wanted->qp_state == IBV_QPS_RTR) {
    const ibv_ah_attr& route = wanted->ah_attr;
    const bool is_roce = nic_at(nic_of(pair.context)).has("port_ethernet");
    if (is_roce && route.is_global == 0) return EINVAL;
    const auto* gid = route.grh.dgid.raw;
    header.peer_address = is_roce ? static_cast<std::uint16_t>(gid[14] << 8U | gid[15]) : route.dlid;
    header.peer_number = wanted->dest_qp_num;
    header.first_packet = wanted->rq_psn;
    header.receives = true;
    const int peer = header.peer_address - 1;
    add_queue_pair(nic_at(nic_of(pair.context)), {peer / most_nics, nic_part(peer % most_nics)});
  }
  if (wanted->qp_state == IBV_QPS_RTS) pair.first_packet = wanted->sq_psn;
  pair.state = wanted->qp_state;
  return 0;
}

int ibv_destroy_qp(ibv_qp* handle) {
  const std::unique_ptr<QueuePair> pair{static_cast<QueuePair*>(handle)};
  if (pair->header().receives) remove_queue_pair();
  pair->header().receives = false;
  std::erase_if(static_cast<CompletionQueue&>(*pair->send_cq).entries,
                [&](const CompletionQueue::Entry& entry) { return entry.pair == pair.get(); });
  return 0;
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  return status == IBV_WC_RETRY_EXC_ERR    ? "transport retry counter exceeded"
         : status == IBV_WC_REM_ACCESS_ERR ? "remote access error"
         : status == IBV_WC_LOC_PROT_ERR   ? "local protection error"
                                           : "Work Request Flushed Error";
}

}  // extern "C"
}  // namespace shakedown::sim::verbs
