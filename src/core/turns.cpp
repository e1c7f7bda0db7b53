#include "core/turns.hpp"

#include <exception>
#include <list>

#include "core/fiber.hpp"

namespace shakedown {
namespace {

// The fiber whose turn it is, while it has company. A wait deep inside a job finds it here.
Fiber*& current_fiber() {
  thread_local Fiber* fiber = nullptr;
  return fiber;
}

}  // namespace

void run_in_turns(const std::vector<std::function<void()>>& jobs) {
  if (jobs.size() == 1) {
    jobs.front()();
    return;
  }
  std::list<Fiber> fibers{jobs.begin(), jobs.end()};
  while (!fibers.empty()) {
    for (auto fiber = fibers.begin(); fiber != fibers.end();) {
      current_fiber() = fibers.size() > 1 ? &*fiber : nullptr;
      fiber->resume();
      fiber = fiber->finished() ? fibers.erase(fiber) : std::next(fiber);
    }
  }
  current_fiber() = nullptr;
}

bool give_way() {
  // The thread keeps one record of the exceptions under way, so a job that has one keeps its turn.
  if (current_fiber() == nullptr || std::uncaught_exceptions() > 0 || std::current_exception()) return false;
  current_fiber()->pause();
  return true;
}

}  // namespace shakedown
