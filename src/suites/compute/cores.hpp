#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "model/inventory.hpp"
#include "topology/thread_team.hpp"

namespace shakedown::suites::compute {

// A worker's own cores, one thread to each.
class Cores {
 public:
  explicit Cores(Binding binding) : binding_{std::move(binding)} {}

  const Binding& binding() const { return binding_; }
  std::size_t count() const { return std::max<std::size_t>(binding_.cores.size(), 1); }
  // Waking the others takes longer than one core needs for a MiB.
  std::size_t threads_for(Bytes touched) const { return touched <= MiB ? 1 : count(); }

  // Calls work(thread, begin, end) on shares of `items`, for each of which it reads and writes `item_bytes`.
  template <typename Work>
  void share(std::size_t items, Bytes item_bytes, const Work& work) {
    if (threads_for(items * item_bytes) == 1) {
      work(std::size_t{0}, std::size_t{0}, items);
      return;
    }
    if (!team_) team_.emplace(binding_);
    // Keeps two threads off one cache line.
    const std::size_t grain = std::max<std::size_t>(256 / item_bytes, 1);
    team_->run([&](std::size_t thread) {
      const auto range = team_->share(thread, items, grain);
      work(thread, range.begin, range.end);
    });
  }

  // Calls work(thread, item) for each item.
  template <typename Work>
  void for_each(std::size_t items, Bytes item_bytes, const Work& work) {
    share(items, item_bytes, [&](std::size_t thread, std::size_t begin, std::size_t end) {
      for (std::size_t item = begin; item < end; ++item) work(thread, item);
    });
  }

  // The binding without the cores that other processes keep busy. It takes 30 ms to find them.
  Binding free_cores() {
    constexpr Seconds trial{0.03};
    if (!team_) team_.emplace(binding_);
    const auto end = std::chrono::steady_clock::now() + trial;
    const std::vector<Seconds> waits = team_->run_timing_waits([&](std::size_t /*thread*/) {
      while (std::chrono::steady_clock::now() < end) {
      }
    });
    Binding free = binding_;
    free.cores.clear();
    for (std::size_t core = 0; core < binding_.cores.size(); ++core) {
      if (waits[core] < trial / 4) free.cores.push_back(binding_.cores[core]);
    }
    return free;
  }

 private:
  Binding binding_;
  std::optional<topology::ThreadTeam> team_;
};

}  // namespace shakedown::suites::compute
