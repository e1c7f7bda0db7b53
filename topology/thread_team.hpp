#pragma once

#include <barrier>
#include <cstddef>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "model/inventory.hpp"

namespace shakedown::topology {

// One thread for each core of a binding, pinned to it. Idle threads sleep.
class ThreadTeam {
 public:
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  explicit ThreadTeam(const Binding& binding);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  std::size_t size() const { return threads_.size(); }
  // Calls work(thread) on every thread and waits for all. Rethrows the first thread's exception.
  void run(const std::function<void(std::size_t thread)>& work);
  // As `run`. Returns how long each thread was kept off its core, which only other work on that core does.
  std::vector<Seconds> run_timing_waits(const std::function<void(std::size_t thread)>& work);
  // A thread's even share of `count` items. Shares start at multiples of `grain`.
  Range share(std::size_t thread, std::size_t count, std::size_t grain = 1) const;

 private:
  void serve(std::size_t thread, const Cpus& core);

  std::barrier<> start_;
  std::barrier<> finish_;
  const std::function<void(std::size_t)>* work_ = nullptr;  // Null tells the threads to end.
  std::vector<std::exception_ptr> errors_;
  std::vector<std::thread> threads_;
};

}  // namespace shakedown::topology
