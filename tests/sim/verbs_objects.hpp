#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <map>

#include "tests/sim/rdma_pace.hpp"
#include "tests/sim/shared_memory.hpp"

// The state behind the fake libibverbs. A write moves its data when it is posted, and only its time is
// deferred.
namespace shakedown::sim::verbs {

struct Adapter : ibv_device {
  int nic = 0;
};

inline int nic_of(const ibv_context* context) { return static_cast<const Adapter*>(context->device)->nic; }

// A port's LID, and the last two bytes of each of its GIDs.
inline constexpr int most_nics = 64;
constexpr std::uint16_t address_of(int host, int nic) {
  return static_cast<std::uint16_t>(1 + host * most_nics + nic);
}

// A region's key holds its process and its descriptor, so that a peer can map it.
inline constexpr unsigned descriptor_bits = 10;
inline constexpr const char* region_kind = "rdma-region";
inline constexpr const char* queue_pair_kind = "rdma-queue-pair";
inline constexpr const char* dmabuf_kind = "dmabuf";

// What peers see of a region. Its bytes follow, from `header_size` on.
struct RegionHeader {
  static constexpr std::size_t header_size = 64 * KiB;

  RdmaEnd end;
  std::uint64_t address = 0;
  std::size_t size = 0;
  unsigned access = 0;  // None once it is deregistered.

  bool covers(std::uint64_t start, std::size_t length) const {
    return start >= address && start + length <= address + size;
  }
};

struct Region : ibv_mr {
  std::unique_ptr<SharedMemory> shared;

  RegionHeader& header() const { return *shared->data<RegionHeader>(); }
};

// This process's, by key.
std::map<std::uint32_t, Region*>& regions();

// What peers see of a queue pair. Its number is its descriptor.
struct QueuePairHeader {
  bool receives = false;
  std::uint16_t address = 0;
  std::uint16_t peer_address = 0;
  std::uint32_t peer_number = 0;
  std::uint32_t first_packet = 0;
  unsigned access = 0;
};

struct QueuePair : ibv_qp {
  SharedMemory shared{queue_pair_kind, sizeof(QueuePairHeader)};
  std::uint32_t depth = 0;
  std::uint32_t in_flight = 0;
  std::uint32_t first_packet = 0;

  // Looked up at the first write, and again when the key changes.
  std::unique_ptr<SharedMemory> peer;
  std::unique_ptr<SharedMemory> target;
  std::uint32_t target_key = 0;
  std::optional<RdmaPace> pace;
  double paced_at = 0;
  double scale = 1;

  QueuePairHeader& header() const { return *shared.data<QueuePairHeader>(); }
};

struct CompletionQueue : ibv_cq {
  struct Entry {
    QueuePair* pair;
    std::uint64_t id;
    ibv_wc_status status;
    double time;
  };
  std::deque<Entry> entries;
  double wire_free_at = 0;  // Its queue pairs share one port.
};

int post_send(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** refused);
int poll_cq(ibv_cq* handle, int most, ibv_wc* completions);

}  // namespace shakedown::sim::verbs
