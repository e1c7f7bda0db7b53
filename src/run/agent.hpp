#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "run/mpi_world.hpp"
#include "run/pair_test.hpp"
#include "run/worker_process.hpp"

namespace shakedown::run {

// The name under which a rank's own pair test is addressed like a worker.
inline constexpr const char* rank_itself = "rank";

// What agents and rank 0 send each other when they have nothing else to say.
Json heartbeat();

// Every rank, rank 0 too, is an agent: it starts and kills workers on rank 0's orders and relays what they
// say. It makes no decision. docs/architecture.md lists the messages.
class Agent {
 public:
  Agent(MpiWorld& world, const Limits& limits);

  // Describes this rank and its host to rank 0.
  void introduce(const std::string& version, bool look_for_gpus);
  // Sleeps briefly unless something is happening, then does what is due. Returns what agents have sent to
  // this rank, which only rank 0 gets.
  std::vector<Message> pump();
  // Pumps until rank 0 dismisses this rank. Aborts the job if rank 0 falls silent.
  void serve();
  // Lets the workers leave in order.
  void retire_workers();

 private:
  struct Worker {
    explicit Worker(const std::string& name) : process{name} {}
    WorkerProcess process;
    std::set<std::string> inputs_sent;
    std::optional<Seconds> asked_to_leave;
    std::optional<Seconds> killed;
    std::optional<Seconds> ended;
  };

  void obey(const Json& order);
  void start_task(const std::string& name, const Json& order);
  void remove(const std::string& name, bool by_force);
  // Returns whether the worker is finished with.
  bool tend(const std::string& name, Worker& worker);
  void sleep();
  void tell_rank_0(const Json& message);
  void relay(const std::string& name, Json message);

  MpiWorld& world_;
  Limits limits_;
  AwakeClock clock_;
  Seconds last_activity_{0};
  Seconds last_heard_{0};
  Seconds last_said_{0};
  bool placed_ = false;
  bool rank_0_is_busy_ = false;
  bool dismissed_ = false;
  bool reported_stop_ = false;
  JsonText placement_;
  int memory_numa_ = 0;
  std::map<std::string, std::string> inputs_;
  std::map<std::string, Worker> workers_;
  std::unique_ptr<PairTest> pair_test_;
};

}  // namespace shakedown::run
