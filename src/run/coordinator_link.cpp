#include "run/coordinator_link.hpp"

namespace shakedown::run {

CoordinatorLink::CoordinatorLink(MpiWorld& world, Agent& own_agent, journal::Journal& journal,
                                 const Limits& limits)
    : world_{world},
      own_agent_{own_agent},
      journal_{journal},
      coordinator_{journal.history(), world.host_names(), limits} {}

void CoordinatorLink::place(Attendance attendance) {
  xids_.place(attendance.inventory.ranks);
  coordinator_.place(std::move(attendance));
}

void CoordinatorLink::run_step(const journal::TaskIndexes& tasks, const journal::TaskIndexes& next,
                               const std::function<void()>& meanwhile) {
  journal_.start(tasks);
  carry_out(coordinator_.start_step(tasks, next));
  carry_out(coordinator_.on(Tick{}, clock_.now()));
  while (coordinator_.is_in_a_step()) {
    poll([](Heard&) {});
    meanwhile();
  }
}

void CoordinatorLink::send(const Send& message) {
  if (message.rank) {
    xids_.see_order(*message.rank, message.order);
    world_.send(*message.rank, Addressee::agent, write_order(message.order));
  } else {
    world_.send_to_every_agent(write_order(message.order));
  }
}

void CoordinatorLink::without_heartbeats(const std::function<void()>& work) {
  send({.order = Busy{}});
  world_.flush();
  work();
  send({.order = Beat{}});
}

void CoordinatorLink::call_the_roll() {
  send({.order = EndXidWatch{}});
  gather<XidsEnded>();
}

void CoordinatorLink::poll(const std::function<void(Heard&)>& listener) {
  for (const Message& message : own_agent_.pump()) {
    Event event = Heard{message.from, read_report(message.text)};
    xids_.hear(std::get<Heard>(event));
    carry_out(coordinator_.on(event, clock_.now()));
    listener(std::get<Heard>(event));
  }
  carry_out(coordinator_.on(Tick{}, clock_.now()));
}

void CoordinatorLink::carry_out(Actions actions) {
  const Overloaded handlers{[&](Send& message) { send(message); },
                            [&](Record& record) {
                              if (record.only_if_news)
                                return journal_.offer(record.task, std::move(record.result));
                              journal_.record(record.task, std::move(record.result));
                            },
                            [&](Note& note) { journal_.note(std::move(note.finding)); },
                            [&](journal::Loss& loss) { journal_.lose(std::move(loss)); },
                            [&](EndLaunch& end) {
                              journal_.interrupt(std::move(end.note));
                              throw LaunchEnded{end.has_silent_ranks};
                            }};
  for (Action& action : actions) std::visit(handlers, action);
}

}  // namespace shakedown::run
