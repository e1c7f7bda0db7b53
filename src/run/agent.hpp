#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "run/gpu_probe.hpp"
#include "run/messages.hpp"
#include "run/mpi_world.hpp"
#include "run/pair_test.hpp"
#include "run/worker_process.hpp"
#include "run/xid_watcher.hpp"

namespace shakedown::run {

// Every rank, rank 0 too, is an agent: it starts and kills workers on rank 0's orders and relays what they
// say. It makes no decision.
class Agent {
 public:
  // The probe is null unless it was started ahead.
  Agent(MpiWorld& world, const Options& options, std::unique_ptr<GpuProbe> probe);

  const Limits& limits() const { return limits_; }
  // Describes this rank and its host to rank 0.
  void introduce(const RunInfo& launch);
  // Sleeps briefly unless something is happening, then does what is due. Returns what agents have sent to
  // this rank, which only rank 0 gets.
  std::vector<Message> pump();
  // Pumps until rank 0 dismisses this rank. Aborts the job if rank 0 falls silent.
  void serve();
  // Lets the workers leave in order.
  void retire_workers();
  // The same without waiting. Giving a GPU back takes a moment, which rank 0 can use for the reports.
  void dismiss_workers();

 private:
  struct Worker {
    explicit Worker(const RunTask& first) : process{first.worker, first.test.environment} {}
    WorkerProcess process;
    std::set<std::string> inputs_sent;
    std::optional<Seconds> asked_to_leave;
    std::optional<Seconds> killed;
    std::optional<Seconds> ended;
  };

  void obey(const std::string& line);
  void start_task(const RunTask& order, const std::string& line);
  void remove(const std::string& name, bool by_force);
  // Returns whether the worker is finished with.
  bool tend(const std::string& name, Worker& worker);
  void sleep();
  void tell_rank_0(const Report& report);
  void relay(std::string line);

  MpiWorld& world_;
  Limits limits_;
  bool looks_for_gpus_;
  std::unique_ptr<GpuProbe> probe_;
  AwakeClock clock_;
  Seconds last_activity_{0};
  Seconds last_heard_{0};
  Seconds last_said_{0};
  bool rank_0_is_busy_ = false;
  bool dismissed_ = false;
  bool reported_stop_ = false;
  // Orders that each new worker needs, as they came.
  std::string placement_;
  std::map<std::string, std::string> inputs_;
  int memory_numa_ = 0;
  std::map<std::string, Worker> workers_;
  std::unique_ptr<PairTest> pair_test_;
  XidWatcher xids_;
};

}  // namespace shakedown::run
