#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "model/task.hpp"
#include "run/mpi_world.hpp"

namespace shakedown::run {

// One rank's side of an MPI test between two hosts. It runs on a thread of its own, so that the rank keeps
// answering, and every wait in it can be cancelled.
class PairTest {
 public:
  PairTest(MpiWorld& world, const Test& test, std::size_t task, int peer_rank, bool goes_first,
           int memory_numa);
  PairTest(const PairTest&) = delete;
  PairTest& operator=(const PairTest&) = delete;
  ~PairTest();

  // The "done" message, once there is one.
  std::optional<std::string> done() const { return finished_ ? std::optional{message_} : std::nullopt; }

 private:
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> finished_{false};
  std::string message_;
  std::thread thread_;
};

}  // namespace shakedown::run
