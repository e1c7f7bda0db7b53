#include "model/packing.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

namespace shakedown {
namespace {

// The waiting tests that need the same things.
struct Queue {
  std::vector<std::size_t> needs;
  std::deque<Test> tests;
};

class Packer {
 public:
  void add(LoadingTest loading) {
    std::set<std::size_t> needs;
    for (const int gpu : loading.test.gpus) needs.insert(number_of(gpu_part(gpu)));
    for (const std::string& load : loading.loads) needs.insert(number_of(load));
    demand_.resize(numbers_.size());
    for (const std::size_t need : needs) ++demand_[need];
    const auto [found, is_new] = queue_for_.try_emplace(needs, queues_.size());
    if (is_new) queues_.push_back({{needs.begin(), needs.end()}});
    queues_[found->second].tests.push_back(std::move(loading.test));
  }

  Round next_round() {
    std::vector<std::pair<Urgency, Queue*>> waiting;
    for (Queue& queue : queues_) {
      if (!queue.tests.empty()) waiting.emplace_back(urgency_of(queue), &queue);
    }
    std::stable_sort(waiting.begin(), waiting.end(),
                     [](const auto& left, const auto& right) { return left.first > right.first; });
    Round round;
    std::vector<bool> is_taken(demand_.size());
    for (const auto& [urgency, queue] : waiting) {
      if (std::ranges::any_of(queue->needs, [&](std::size_t need) { return is_taken[need]; })) continue;
      for (const std::size_t need : queue->needs) {
        is_taken[need] = true;
        --demand_[need];
      }
      round.push_back(std::move(queue->tests.front()));
      queue->tests.pop_front();
    }
    return round;
  }

 private:
  using Urgency = std::tuple<std::size_t, std::size_t, std::size_t>;

  std::size_t number_of(const std::string& name) {
    return numbers_.try_emplace(name, numbers_.size()).first->second;
  }

  // Tests that need the most things are the hardest to place. Among equals, those come first whose things
  // are most in demand, and then the longest queue, so that none is left over at the end.
  Urgency urgency_of(const Queue& queue) const {
    std::size_t demand = 0;
    for (const std::size_t need : queue.needs) demand += demand_[need];
    return {queue.needs.size(), demand, queue.tests.size()};
  }

  std::map<std::string, std::size_t> numbers_;
  std::vector<std::size_t> demand_;  // How many waiting tests need each thing.
  std::map<std::set<std::size_t>, std::size_t> queue_for_;
  std::vector<Queue> queues_;
};

}  // namespace

std::vector<Round> pack(std::vector<LoadingTest> tests) {
  Packer packer;
  Round skipped;
  for (LoadingTest& loading : tests) {
    loading.test.shares_nothing = true;
    if (loading.test.skip) {
      skipped.push_back(std::move(loading.test));
    } else {
      packer.add(std::move(loading));
    }
  }
  std::vector<Round> rounds;
  for (Round round = packer.next_round(); !round.empty(); round = packer.next_round())
    rounds.push_back(std::move(round));
  if (!skipped.empty()) rounds.push_back(std::move(skipped));
  return rounds;
}

}  // namespace shakedown
