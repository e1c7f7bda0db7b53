#include "topology/thread_team.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "core/platform.hpp"

namespace shakedown::topology {
namespace {

// Best effort: the thread already has the worker's mask, which holds this core.
void pin_this_thread(const Cpus& core) {
  if (core.empty() || platform::is_simulated()) return;
  const auto count = static_cast<std::size_t>(core.back()) + 1;
  std::vector<cpu_set_t> mask(count / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : core) CPU_SET_S(static_cast<std::size_t>(cpu), bytes, mask.data());
  sched_setaffinity(0, bytes, mask.data());
}

Seconds cpu_time_of_this_thread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

std::size_t thread_count(const Binding& binding) { return std::max<std::size_t>(binding.cores.size(), 1); }

}  // namespace

ThreadTeam::ThreadTeam(const Binding& binding)
    : start_{static_cast<std::ptrdiff_t>(thread_count(binding) + 1)},
      finish_{static_cast<std::ptrdiff_t>(thread_count(binding) + 1)},
      errors_(thread_count(binding)) {
  for (std::size_t thread = 0; thread < errors_.size(); ++thread) {
    threads_.emplace_back(&ThreadTeam::serve, this, thread,
                          binding.cores.empty() ? Cpus{} : binding.cores[thread]);
  }
}

ThreadTeam::~ThreadTeam() {
  work_ = nullptr;
  start_.arrive_and_wait();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadTeam::serve(std::size_t thread, const Cpus& core) {
  pin_this_thread(core);
  for (start_.arrive_and_wait(); work_ != nullptr; start_.arrive_and_wait()) {
    try {
      (*work_)(thread);
    } catch (...) {
      errors_[thread] = std::current_exception();
    }
    finish_.arrive_and_wait();
  }
}

void ThreadTeam::run(const std::function<void(std::size_t)>& work) {
  work_ = &work;
  std::fill(errors_.begin(), errors_.end(), nullptr);
  start_.arrive_and_wait();
  finish_.arrive_and_wait();
  for (const std::exception_ptr& error : errors_) {
    if (error) std::rethrow_exception(error);
  }
}

std::vector<Seconds> ThreadTeam::run_timing_waits(const std::function<void(std::size_t)>& work) {
  std::vector<Seconds> waits(size(), Seconds{0});
  const auto start = std::chrono::steady_clock::now();
  run([&](std::size_t thread) {
    const Seconds used_before = cpu_time_of_this_thread();
    work(thread);
    const Seconds used = cpu_time_of_this_thread() - used_before;
    // A simulated host's threads always wait, since its cores do not exist.
    if (!platform::is_simulated()) waits[thread] = std::chrono::steady_clock::now() - start - used;
  });
  return waits;
}

ThreadTeam::Range ThreadTeam::share(std::size_t thread, std::size_t count, std::size_t grain) const {
  const std::size_t grains = (count + grain - 1) / grain;
  const auto edge = [&](std::size_t index) { return std::min(count, grains * index / size() * grain); };
  return {edge(thread), edge(thread + 1)};
}

}  // namespace shakedown::topology
