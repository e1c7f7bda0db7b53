#pragma once

#include "rdma/device.hpp"

namespace shakedown::rdma {

// A reliable connection for RDMA writes. A write to a peer that does not answer fails after about 4 s.
class QueuePair {
 public:
  // What the other end must know of it. Packets of an earlier connection have other sequence numbers.
  struct Identity {
    std::uint32_t number = 0;
    std::uint32_t first_packet = 0;
  };

  QueuePair(const Device& device, ibv_cq* completions, unsigned depth);

  Identity identity() const { return {handle_->qp_num, first_packet_}; }
  void connect(const Port& own, const Port& other, Identity peer);

  struct Write {
    std::uint64_t id = 0;  // Its completion carries this.
    ibv_sge from{};
    std::uint64_t to = 0;
    std::uint32_t remote_key = 0;
  };
  void post(Write write) const;

 private:
  void modify(ibv_qp_attr attributes, int mask, const char* step) const;

  const Device& device_;
  Owned<ibv_qp> handle_;
  std::uint32_t first_packet_;
};

}  // namespace shakedown::rdma
