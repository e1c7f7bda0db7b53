#include "suites/screen/screen.hpp"

#include <algorithm>

#include "model/result_readings.hpp"
#include "model/screen_readings.hpp"
#include "suites/compute/places.hpp"
#include "suites/screen/memory_screen.hpp"

namespace shakedown::suites {
namespace {

// As measured on an H100.
constexpr Seconds sm_set_up{0.02};
constexpr Seconds sm_step{2e-6};
constexpr Seconds memory_set_up{0.01};
constexpr double allocation_gb_per_s = 1500;
constexpr double share_of_rating = 0.97;
constexpr double usual_rating_gb_per_s = 3352;

void add_memory_test(std::vector<Round>& rounds, const Host& host, const Options& options,
                     const std::string& direction, std::string_view metric) {
  compute::add_on_gpus(rounds, host,
                       {.name = "screen_memory_" + direction,
                        .unit = "GB/s",
                        .metric = std::string{metric},
                        .resource = Resource::hbm,
                        .tolerance = Tolerance::link,
                        .cell = {"screen: GPU memory", direction}});
  for (Test& test : rounds.back()) {
    const Gpu& gpu = *host.find_gpu(test.gpus.front());
    const Bytes bytes =
        screen::bytes_to_screen(gpu.memory > 0 ? gpu.memory : 80 * GiB, screen::MemoryKind::own, options);
    // Drivers reserve a little more or less, which must not keep peers apart.
    test.bytes = bytes < GiB ? bytes : bytes / GiB * GiB;
    // One pass over less is too short to time well.
    if (bytes < GiB) test.tolerance = Tolerance::unjudged;
    const double gigabytes = static_cast<double>(bytes) / 1e9;
    const double passes = 2.0 * screen::patterns_to_time_reads.size() * screen::laps_for(options.profile);
    const double rating = gpu.facts.empty() ? 0 : state_of(gpu).hbm_gb_per_s.value_or(0);
    const double speed = share_of_rating * (rating > 0 ? rating : usual_rating_gb_per_s);
    const double to_allocate = metric == memory_write_metric ? gigabytes / allocation_gb_per_s : 0;
    test.expected = memory_set_up + Seconds{to_allocate + passes * gigabytes / speed};
  }
}

std::vector<Round> plan(const Host& host, const Options& options) {
  std::vector<Round> rounds;
  if (host.gpus.empty()) return rounds;
  compute::add_on_gpus(rounds, host,
                       {.name = "screen_sms",
                        .unit = "SMs",
                        .expected = sm_set_up + sm_step * screen::steps_for(options.profile),
                        .metric = std::string{sm_screen_metric},
                        .cell = {"screen: SMs that computed right", "count"}});
  add_memory_test(rounds, host, options, "write", memory_write_metric);
  add_memory_test(rounds, host, options, "read", memory_read_metric);
  return rounds;
}

}  // namespace

Suite screen_suite() {
  return {.name = "screen",
          .summary = "wrong results in any unit of any SM, and wrong words in nearly all GPU memory",
          .plan_host = plan,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(screen::measure)};
}

}  // namespace shakedown::suites
