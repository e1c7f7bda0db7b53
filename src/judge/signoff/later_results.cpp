#include "judge/signoff/later_results.hpp"

#include <algorithm>

#include "model/gpu_ends.hpp"
#include "model/result_readings.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

bool is_conclusive(const Result& result) {
  return result.fault || (result.status == Status::measured && !result.reduced && !result.is_checkpoint);
}

std::vector<std::uint32_t> sorted_ids(const PlacedRun& placed, const Task& task) {
  std::vector<std::uint32_t> ids;
  ids.reserve(task.hosts.size());
  for (const std::size_t host : task.hosts) ids.push_back(static_cast<std::uint32_t>(placed.hosts[host].id));
  std::ranges::sort(ids);
  return ids;
}

}  // namespace

Load load_of(const Test& test) {
  return {test.suite,
          test.elastic ? "" : test.name,
          std::string{test.params.text()},
          test.environment,
          test.gpus,
          test.bytes,
          test.tolerance};
}

Load load_on(const Task& task, std::size_t host) {
  const Test& test = *task.test;
  if (!is_between_trays(task)) return load_of(test);
  return load_of({.suite = test.suite,
                  .gpus = {gpu_end_on(task, host).index},
                  .tolerance = test.tolerance,
                  .bytes = test.bytes,
                  .params = test.params});
}

std::optional<Component> changed_part_in(const Inventory& inventory, const Task& task, const HostThen& host) {
  const Test& test = *task.test;
  for (const Component& part : host.changed) {
    const bool uses_the_kind =
        part.kind == ComponentKind::gpu
            ? uses_gpus(test)
            : task.hosts.size() > 1 || !test.nics.empty() || planned_readings(test, {}).nic_state;
    if (uses_the_kind && crosses(inventory, task, part)) return part;
  }
  return std::nullopt;
}

const LaterResults::Numbers& LaterResults::numbers_of(const Task& task) {
  const Test& test = *task.test;
  const auto [numbers, is_new] = numbers_.try_emplace(&test);
  if (is_new) {
    numbers->second = {task.test, names_.try_emplace({test.suite, test.name}, names_.size()).first->second,
                       loads_.try_emplace(load_of(test), loads_.size()).first->second};
  }
  return numbers->second;
}

std::uint32_t LaterResults::number_of_load_on(const Task& task, std::size_t host) {
  return is_between_trays(task) ? loads_.try_emplace(load_on(task, host), loads_.size()).first->second
                                : numbers_of(task).load;
}

decltype(LaterResults::Entry::key) LaterResults::key_of(const Task& task,
                                                        const std::vector<std::uint32_t>& ids) {
  if (ids.size() == 1) return {numbers_of(task).name, ids.front(), nobody};
  return {numbers_of(task).load, ids.front(), ids.back()};
}

void LaterResults::add(const PlacedRun& later) {
  if (!later.reach.finished) return;
  const auto hid_gpus = [&](std::size_t host) { return later.hosts[host].hid_gpus; };
  for (std::size_t index = 0; index < later.run.tasks.size(); ++index) {
    const Task& task = later.run.tasks[index];
    const Result& result = later.run.results[index];
    if (uses_gpus(*task.test) && task.test->gpus.empty() && std::ranges::any_of(task.hosts, hid_gpus))
      continue;
    std::vector<std::uint32_t> ids = sorted_ids(later, task);
    Entry entry{key_of(task, ids), result.status, is_conclusive(result), task.test.get(), &later.reach};
    if (ids.size() <= 2) entries_.push_back(entry);
    if (ids.size() > 2) collectives_.emplace(numbers_of(task).name, std::pair{entry, std::move(ids)});
    if (task.hosts.size() == 1 || !entry.is_conclusive) continue;
    for (const std::size_t host : task.hosts) {
      if (changed_part_in(later.run.inventory, task, later.hosts[host])) continue;
      entry.key = {number_of_load_on(task, host), later.hosts[host].id, anybody};
      entries_.push_back(entry);
    }
  }
  std::ranges::sort(entries_, {}, &Entry::key);
}

bool LaterResults::stands_in(const Entry& later, const PlacedRun& earlier, std::size_t task) {
  const Test& old_test = *earlier.run.tasks[task].test;
  const Result& old_result = earlier.run.results[task];
  if (!later.is_conclusive && (later.status != old_result.status || old_result.status == Status::measured))
    return false;
  const Test& test = *later.test;
  const Options& options = later.run->options;
  const Options& old_options = earlier.reach.options;
  const auto is_used = [&](int gpu) { return std::ranges::count(test.gpus, gpu) > 0; };
  if (test.duration < old_test.duration || !std::ranges::all_of(old_test.gpus, is_used)) return false;
  if (test.tolerance == Tolerance::unjudged && old_test.tolerance != Tolerance::unjudged) return false;
  if (old_options.telemetry && !options.telemetry && planned_readings(old_test, old_options).telemetry &&
      !planned_readings(test, options).telemetry)
    return false;
  // One name can cover other sizes and shapes, which the options choose or a repair has changed.
  const bool is_alike = test.bytes == old_test.bytes && test.params.text() == old_test.params.text();
  return is_alike || (options.profile >= old_options.profile && options.sizes == old_options.sizes);
}

bool LaterResults::replaces(const PlacedRun& earlier, std::size_t task, bool in_full) {
  const Task& old_task = earlier.run.tasks[task];
  const std::vector<std::uint32_t> ids = sorted_ids(earlier, old_task);
  const auto will_do = [&](const Entry& later) {
    return stands_in(later, earlier, task) && (!in_full || later.run->covers(earlier.reach));
  };
  if (ids.size() <= 2 &&
      std::ranges::any_of(std::ranges::equal_range(entries_, key_of(old_task, ids), {}, &Entry::key),
                          will_do))
    return true;
  const auto [first, last] = collectives_.equal_range(numbers_of(old_task).name);
  return std::any_of(first, last, [&](const auto& named) {
    const auto& [later, members] = named.second;
    return std::ranges::includes(members, ids) && will_do(later);
  });
}

bool LaterResults::has_retested(const PlacedRun& earlier, std::size_t task, std::size_t host) {
  const decltype(Entry::key) key{number_of_load_on(earlier.run.tasks[task], host), earlier.hosts[host].id,
                                 anybody};
  return std::ranges::binary_search(entries_, key, {}, &Entry::key);
}

}  // namespace shakedown::judge
