#pragma once

#include <nccl.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/stream.hpp"
#include "model/collectives.hpp"

namespace shakedown::gpu {

// An NCCL communicator with one GPU in this process. NCCL is loaded at first use.
// Destroying it drops what NCCL has yet to send, so first make sure that every member has finished.
class Communicator {
 public:
  using AllGather = std::function<std::vector<std::string>(const std::string& offer)>;

  // Member 0 makes the id, and `all_gather` carries it to the others.
  Communicator(Device device, int rank, int ranks, const AllGather& all_gather);

  static std::string version();
  // Lets several processes share a GPU, by giving each a host of its own on the loopback network. Call it
  // before this process first uses NCCL.
  static void pretend_to_be_host(const std::string& name);

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }

  // These two throw if NCCL meets an error, and the communicator is then of no more use.
  // Queues a collective on floats, with root 0 and sums. `count` is one rank's share where data is split.
  void enqueue(Collective collective, const float* input, float* output, std::size_t count,
               const Stream& stream) const;
  void wait(const Stream& stream) const;

 private:
  struct Abort {
    // ncclCommDestroy may wait for members that have gone.
    decltype(&ncclCommAbort) abort;
    void operator()(ncclComm* communicator) const noexcept { abort(communicator); }
  };
  void check_or_abort(ncclResult_t status, const char* action, const Stream& stream) const;

  mutable std::unique_ptr<ncclComm, Abort> handle_;
  int rank_;
  int ranks_;
};

}  // namespace shakedown::gpu
