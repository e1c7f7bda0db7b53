#include "run/coordinator_link.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

namespace shakedown::run {

// Ranks first speak after their probe, hence the head start.
CoordinatorLink::CoordinatorLink(MpiWorld& world, Agent& own_agent, const Limits& limits)
    : world_{world},
      own_agent_{own_agent},
      limits_{limits},
      last_heard_(static_cast<std::size_t>(world.size()), limits.start_up()) {}

void CoordinatorLink::send(int rank, const Json& order) { world_.send(rank, Addressee::agent, order); }

void CoordinatorLink::broadcast(const Json& order) { world_.send_to_every_agent(order); }

void CoordinatorLink::without_heartbeats(const std::function<void()>& work) {
  broadcast({{"type", "busy"}});
  world_.flush();
  work();
  broadcast(heartbeat());
}

void CoordinatorLink::poll(const Handler& handle) {
  static const Json beat = heartbeat();
  std::string stopped;
  for (const Message& received : own_agent_.pump()) {
    last_heard_.at(static_cast<std::size_t>(received.from)) = now();
    const Json message = Json::parse(received.text);
    if (message["type"] == "stopped") {
      stopped = fmt::format("rank {} got signal {} ({})", received.from, message["signal"].get<int>(),
                            strsignal(message["signal"]));
    } else if (message != beat) {
      handle(received.from, message);
    }
  }
  if (!stopped.empty()) throw Stopped{stopped};
  if (now() - last_beat_ < limits_.heartbeat()) return;
  last_beat_ = now();
  broadcast(heartbeat());
  check_silence();
}

void CoordinatorLink::gather(const std::string& type, const Handler& handle) {
  std::set<int> answered;
  while (answered.size() < last_heard_.size()) {
    poll([&](int rank, const Json& message) {
      if (message["type"] == type && answered.insert(rank).second) handle(rank, message);
    });
  }
}

bool CoordinatorLink::is_fading(int rank) {
  return now() - last_heard_.at(static_cast<std::size_t>(rank)) > 3 * limits_.heartbeat();
}

void CoordinatorLink::check_silence() {
  const Seconds longest = now() - *std::min_element(last_heard_.begin(), last_heard_.end());
  if (longest < limits_.silence()) return;
  // Ranks that were lost together were last heard up to a heartbeat apart.
  std::vector<int> silent;
  for (std::size_t rank = 0; rank < last_heard_.size(); ++rank) {
    if (now() - last_heard_[rank] > limits_.silence() / 2) silent.push_back(static_cast<int>(rank));
  }
  throw RanksSilent{silent};
}

}  // namespace shakedown::run
