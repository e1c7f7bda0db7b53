#include "run/reruns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"

namespace shakedown::run {
namespace {

bool is_its_own(const Result& result) {
  return result.status == Status::measured || result.status == Status::not_applicable ||
         result.fault == Kind::corrupt;
}

}  // namespace

bool Reruns::hold_back(std::size_t id, const Task& task, bool shared_its_worker, const Result& result) {
  const std::size_t host = task.hosts.front();
  if (shared_its_worker && !is_its_own(result)) {
    by_host_[host].push_back({id, task, result});
    return true;
  }
  const auto held = by_host_.find(host);
  if (held == by_host_.end()) return false;
  const auto rerun = std::ranges::find(held->second, id, &Attempts::id);
  if (rerun != held->second.end()) rerun->alone = result;
  return rerun != held->second.end();
}

journal::TaskIndexes Reruns::next() {
  journal::TaskIndexes tasks;
  for (auto& [host, held] : by_host_) {
    // The others had ended by then, so the fault is this one's.
    if (held.size() == 1 && held.front().together.fault) held.front().alone = held.front().together;
    const auto waiting = std::ranges::find_if(held, [](const Attempts& one) { return !one.alone; });
    if (waiting != held.end()) tasks.push_back(waiting->id);
  }
  return tasks;
}

std::vector<Record> Reruns::conclude() {
  std::vector<Record> records;
  for (auto& [host, held] : std::exchange(by_host_, {})) {
    const auto first =
        std::ranges::find_if(held, [](const Attempts& one) { return one.together.fault.has_value(); });
    const bool was_repeated =
        std::ranges::any_of(held, [](const Attempts& one) { return one.alone.value().fault.has_value(); });
    if (first != held.end() && !was_repeated) {
      std::set<int> gpus;
      std::vector<std::string> names;
      for (const Attempts& one : held) {
        gpus.insert(one.task.test->gpus.begin(), one.task.test->gpus.end());
        if (one.id != first->id) names.push_back(one.task.test->name);
      }
      Result& result = first->alone.emplace(first->together);
      result.reason += fmt::format(
          "; it shared its worker with {}, and the fault did not come back when each ran alone", join(names));
      result.suspects.clear();
      for (const int gpu : gpus) result.suspects.push_back({host, gpu_part(gpu)});
    }
    for (Attempts& one : held) records.push_back({one.id, std::move(one.alone.value())});
  }
  return records;
}

}  // namespace shakedown::run
