#pragma once

#include <exception>
#include <functional>
#include <set>

#include "journal/writer.hpp"
#include "run/agent.hpp"
#include "run/coordinator.hpp"
#include "run/xid_recorder.hpp"

namespace shakedown::run {

struct LaunchEnded : std::exception {
  explicit LaunchEnded(bool silent) : has_silent_ranks{silent} {}
  bool has_silent_ranks;
};

// Joins the coordinator to the world: it feeds it MPI's messages and the time, and carries out its actions.
// Whatever waits may throw LaunchEnded, once the reason is in the journal.
class CoordinatorLink {
 public:
  CoordinatorLink(MpiWorld& world, Agent& own_agent, journal::Journal& journal, const Limits& limits);

  void place(Attendance attendance);
  void run_step(const journal::TaskIndexes& tasks, const journal::TaskIndexes& next,
                const std::function<void()>& meanwhile);

  void send(const Send& message);
  // Has the agents wait for work of rank 0's own that may outlast their patience.
  void without_heartbeats(const std::function<void()>& work);

  // Waits until every rank has shown that it is alive, and has told of its host's last Xids.
  void call_the_roll();
  // Waits until every rank has sent such a message, and returns them by rank.
  template <typename Wanted>
  std::vector<Wanted> gather() {
    std::vector<Wanted> messages(static_cast<std::size_t>(world_.size()));
    for (std::set<int> heard; heard.size() < messages.size();) {
      poll([&](Heard& from) {
        auto* message = std::get_if<Wanted>(&from.report);
        if (message != nullptr && heard.insert(from.rank).second)
          messages.at(static_cast<std::size_t>(from.rank)) = std::move(*message);
      });
    }
    return messages;
  }

 private:
  // Waits briefly. What has arrived goes to the coordinator, and then to `listener`.
  void poll(const std::function<void(Heard&)>& listener);
  void carry_out(Actions actions);

  MpiWorld& world_;
  Agent& own_agent_;
  journal::Journal& journal_;
  Coordinator coordinator_;
  XidRecorder xids_{journal_};
  AwakeClock clock_;
};

}  // namespace shakedown::run
