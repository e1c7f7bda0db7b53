#include "run/carried_counters.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/result_readings.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::run {
namespace {

using journal::PartCounters;

bool is_one_of(const std::string& name, std::initializer_list<GpuCounter> counters) {
  return std::ranges::any_of(counters, [&](GpuCounter counter) { return name == name_of(counter); });
}

// The GPU keeps these itself, and a reset rightly clears a pending remap.
bool outlives_a_reset(const std::string& name) {
  return is_one_of(name, {GpuCounter::remapped_rows, GpuCounter::remap_pending, GpuCounter::remap_failed});
}

// A link counts errors while it trains. Memory has no such excuse.
bool counts_from_boot(const std::string& name) {
  return is_one_of(name, {GpuCounter::ecc_corrected, GpuCounter::ecc_uncorrected});
}

template <typename Map>
typename Map::mapped_type value_in(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : typename Map::mapped_type{};
}

void raise(Counters& highest, const Counters& readings, const Counters& carried = {}) {
  for (const auto& [name, count] : readings)
    highest[name] = std::max(highest[name], count + value_in(carried, name));
}

void add(const Counters& carried, Json& state) {
  if (!state.contains("counters")) return;
  for (const auto& counter : state["counters"].items())
    counter.value() = counter.value().get<double>() + value_in(carried, counter.key());
}

}  // namespace

std::vector<PartCounters> highest_counts(const journal::History& history) {
  const Run& run = history.run;
  std::vector<PartCounters> counts(run.inventory.hosts.size());
  for (std::size_t host = 0; host < counts.size(); ++host) {
    for (const Gpu& gpu : run.inventory.hosts[host].gpus)
      counts[host][gpu_part(gpu.index)] = state_of(gpu).counters;
    for (const Nic& nic : run.inventory.hosts[host].nics)
      counts[host][nic_part(nic.index)] = state_of(nic).counters;
  }
  for (const auto& [host, rejoining] : history.rejoinings) {
    for (const auto& [part, readings] : rejoining.readings)
      raise(counts[host][part], readings, value_in(rejoining.carried, part));
  }
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    const ResultReadings readings = readings_of(*run.tasks[task].test, run.results[task]);
    PartCounters& own = counts[run.tasks[task].hosts.front()];
    for (const GpuReadings& gpu : readings.gpus) {
      if (gpu.state) raise(own[gpu_part(gpu.gpu)], gpu.state->counters);
    }
    for (const auto& [nic, state] : readings.nics) raise(own[nic_part(nic)], state.counters);
  }
  return counts;
}

journal::Rejoining rejoin(const journal::History& history, std::size_t host, const std::string& boot_id,
                          PartCounters readings, const PartCounters& counts) {
  const auto last = history.rejoinings.find(host);
  journal::Rejoining rejoining = last != history.rejoinings.end()
                                     ? last->second
                                     : journal::Rejoining{host, history.run.inventory.hosts[host].boot_id};
  const bool has_rebooted = std::exchange(rejoining.boot_id, boot_id) != boot_id;
  for (const auto& [part, fresh] : readings) {
    const Counters highest = value_in(counts, part);
    const Counters carried = value_in(rejoining.carried, part);
    const bool was_reset =
        has_rebooted || std::ranges::any_of(fresh, [&](const auto& counter) {
          const auto& [name, count] = counter;
          return !outlives_a_reset(name) && count + value_in(carried, name) < value_in(highest, name);
        });
    if (!was_reset) continue;
    rejoining.carried.erase(part);
    for (const auto& [name, count] : fresh) {
      const double amount = value_in(highest, name) - (counts_from_boot(name) ? 0 : count);
      if (amount != 0 && !outlives_a_reset(name)) rejoining.carried[part][name] = amount;
    }
  }
  rejoining.readings = std::move(readings);
  return rejoining;
}

void carry_counters(const PartCounters& carried, const std::vector<int>& gpus, Result& result) {
  if (carried.empty() || result.details.empty()) return;
  Json details = result.details.parse();
  if (details.contains("state") && !gpus.empty())
    add(value_in(carried, gpu_part(gpus.front())), details["state"]);
  if (details.contains("nics")) {
    for (const auto& nic : details["nics"].items()) add(value_in(carried, nic.key()), nic.value());
  }
  result.details = details;
}

}  // namespace shakedown::run
