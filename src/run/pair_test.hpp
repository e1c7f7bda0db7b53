#pragma once

#include <optional>

#include "core/fiber.hpp"
#include "model/task.hpp"
#include "run/attempt.hpp"
#include "run/mpi_world.hpp"

namespace shakedown::run {

// One rank's side of an MPI test between two hosts. It takes turns with the rank's loop on one thread, since
// Open MPI over UCX has corrupted data and hung when two threads called it, even one at a time. Every wait
// in it can be cancelled.
class PairTest {
 public:
  PairTest(MpiWorld& world, const Test& test, std::size_t task, int peer_rank, bool goes_first,
           int memory_numa);
  PairTest(const PairTest&) = delete;
  PairTest& operator=(const PairTest&) = delete;
  ~PairTest();

  // Runs the test for some milliseconds. Returns how it ended, once it has.
  std::optional<MemberOutcome> advance();

 private:
  bool cancelled_ = false;
  std::optional<MemberOutcome> outcome_;
  Fiber fiber_;
};

}  // namespace shakedown::run
