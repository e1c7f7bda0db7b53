#include "tests/sim/network_users.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <limits>

#include "tests/sim/collective_exchange.hpp"
#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

constexpr std::int64_t not_yet = std::numeric_limits<std::int64_t>::max();

struct Use {
  int gpu;
  std::int64_t began;
};
std::optional<Use> own_use;

std::int64_t ticks() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

std::filesystem::path file_of(int host, int gpu) {
  return job_folder() / fmt::format("network-use-{}-{}", host, gpu);
}

void publish(int gpu, std::int64_t ended) {
  const std::filesystem::path draft = job_folder() / fmt::format("network-use-draft-{}", getpid());
  std::ofstream{draft} << getpid() << ' ' << ended;
  std::error_code ignored;  // The job's folder goes when the job is stopped.
  std::filesystem::rename(draft, file_of(this_host(), gpu), ignored);
}

}  // namespace

void begin_network_use(int gpu) {
  if (own_use) return;
  own_use = Use{gpu, ticks()};
  publish(gpu, not_yet);
}

void end_network_use() {
  if (own_use) publish(own_use->gpu, ticks());
  own_use.reset();
}

std::vector<int> network_users(int host) {
  std::vector<int> users;
  if (!own_use) return users;
  const std::int64_t began = own_use->began;
  for (const UnseenGpu& gpu : board_of(host).host.unseen_gpus) {
    pid_t worker = 0;
    std::int64_t ended = 0;
    std::ifstream{file_of(host, gpu.index)} >> worker >> ended;
    // A worker that died never said that it had ended.
    if (ended == not_yet ? kill(worker, 0) == 0 : ended > began) users.push_back(gpu.index);
  }
  return users;
}

}  // namespace shakedown::sim
