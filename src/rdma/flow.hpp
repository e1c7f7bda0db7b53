#pragma once

#include <string>
#include <vector>

#include "rdma/buffer.hpp"
#include "rdma/queue_pair.hpp"

namespace shakedown::rdma {

// Both ends of a flow have the same. Each end locks twice queue_pairs * depth * message bytes.
struct Shape {
  Bytes message = MiB;
  unsigned queue_pairs = 4;
  unsigned depth = 4;  // Writes in flight on each queue pair.
};

// Writes that have all been acknowledged.
struct Burst {
  std::size_t writes = 0;
  Seconds took{0};
};

// One end of a set of queue pairs between two devices. Either end may write, or both at once.
//
//   Flow flow{device, shape, in_host_memory(numa)};
//   flow.connect(the other end's flow.offer());   // Its own, for a loopback.
//   ... wait until both have connected ...
//   flow.write_for(Seconds{1});
//   ... wait until both have written ...
//   flow.check();
//
// Each write in flight has a slot of its own in the source and in the target, and is posted again as soon as
// it completes. So a queue pair on a faster route carries more, and every queue pair's data is checked.
class Flow {
 public:
  // The device must outlive it.
  Flow(const Device& device, Shape shape, const MakeBuffer& make_buffer);

  std::string offer() const;
  // The queue pairs take turns over the port numbers that both devices have.
  void connect(const std::string& peers_offer);

  // Fills every slot at least once, goes on for `time`, and waits for the last write. Throws RemoteError if
  // the peer does not answer, and HardwareFault if this end is at fault.
  Burst write_for(Seconds time);

  // Throws WrongData, with `suspects`, unless every byte of the target is what the peer has in its source.
  void check(const std::vector<std::string>& suspects = {}) const;
  // Makes the target differ from that in every bit, as it does once connected. Nobody may be writing to it.
  void poison();

  // The source comes first in it.
  Buffer& buffer() const { return *buffer_; }

 private:
  std::size_t slots() const { return std::size_t{shape_.queue_pairs} * shape_.depth; }
  Bytes window() const { return slots() * slot_size_; }
  Bytes target_offset() const;
  void post(std::size_t slot) const;
  [[noreturn]] void fail(ibv_wc_status status) const;

  const Device& device_;
  Shape shape_;
  Bytes slot_size_;
  Pattern pattern_;
  std::unique_ptr<Buffer> buffer_;
  Owned<ibv_cq> completions_;
  std::vector<QueuePair> queue_pairs_;

  std::uint32_t local_key_;
  Pattern peers_pattern_;
  std::uint64_t peers_target_ = 0;
  std::uint32_t peers_key_ = 0;
};

}  // namespace shakedown::rdma
