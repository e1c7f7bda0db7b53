#include "suites/copy/duration.hpp"

#include <algorithm>
#include <map>

#include "model/result_readings.hpp"
#include "model/route.hpp"

namespace shakedown::suites::copy {
namespace {

constexpr Seconds chase_time{0.03};
constexpr Seconds setting_up{0.003};

// What healthy links deliver. A GPU that does not say what it has is taken for an A100.
struct Speeds {
  explicit Speeds(const Gpu& gpu) {
    const GpuState state = state_of(gpu);
    to_host = state.c2c && state.c2c->gb_per_s > 0
                  ? 0.8 * state.c2c->up * state.c2c->gb_per_s
                  : 0.85 * state.link_capable.value_or(PcieLink{4, 16}).gb_per_s();
    inside = 0.45 * state.hbm_gb_per_s.value_or(2039);
    one_nvlink = 0.8 * state.nvlink_gb_per_s.value_or(25);
    nvlinks = std::max(state.nvlinks_up.value_or(12), 1);
  }

  double to_host;
  double inside;
  double one_nvlink;
  int nvlinks;
};

double gb_per_s_of(const Leg& leg, const Speeds& speeds, const Host& host) {
  if (leg.from == leg.to) return speeds.inside;
  const PeerLink* link = leg.from == copy::host ? nullptr : host.find_gpu(leg.from)->link_to(leg.to);
  if (link == nullptr || !link->kind.starts_with("nv")) return speeds.to_host;
  return speeds.one_nvlink * direct_nvlinks(*link).value_or(speeds.nvlinks);
}

}  // namespace

Seconds expected_time(const Route& route, Bytes size, const Host& host) {
  if (route.method == Method::chase) return chase_time;
  const Speeds speeds{*host.find_gpu(route.legs.front().driver)};
  // Legs that leave one GPU, or enter it, share its link.
  std::map<std::pair<int, bool>, Seconds> busy;
  Seconds one{0};
  for (const Leg& leg : route.legs) {
    const Seconds took{static_cast<double>(size) / 1e9 / std::max(gb_per_s_of(leg, speeds, host), 1.0)};
    if (leg.from != copy::host) one = std::max(one, busy[{leg.from, false}] += took);
    if (leg.to != copy::host) one = std::max(one, busy[{leg.to, true}] += took);
  }
  const auto ends_at = [&](int Leg::*end) { return std::ranges::count(route.legs, copy::host, end) > 0; };
  const bool reads_host = ends_at(&Leg::from);
  const bool writes_host = ends_at(&Leg::to);
  // Host memory is filled once, and checked after each sample, over the same link.
  const Seconds sample = reads_host || writes_host
                             ? one * (reads_host && writes_host ? 1.3 : 1) + (writes_host ? one : Seconds{0})
                             : std::clamp(batch_time, one, 32 * one);
  return setting_up + 2 * std::max(one, sample / 2) + std::clamp(time_cap, 3 * sample, 5 * sample);
}

}  // namespace shakedown::suites::copy
