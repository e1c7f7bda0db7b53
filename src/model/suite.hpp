#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/sampling.hpp"
#include "model/inventory.hpp"
#include "model/options.hpp"
#include "model/task.hpp"

namespace shakedown {

struct Measurement {
  double value = 0;  // In the test's unit.
  Samples samples;
  JsonText details;
};

// What a suite keeps between its tasks in one worker: buffers, library handles, communicators.
class Cache {
 public:
  // The one T, made from `arguments` at first use.
  template <typename T, typename... Arguments>
  T& get(Arguments&&... arguments) {
    std::shared_ptr<void>& slot = items_[typeid(T)];
    if (!slot) slot = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return *static_cast<T*>(slot.get());
  }
  void clear() { items_.clear(); }

 private:
  std::map<std::type_index, std::shared_ptr<void>> items_;
};

// A worker's place among those that carry out one task.
struct Membership {
  int index = 0;
  int count = 1;
  std::string group;  // Alike for tasks with the same live workers, so that they can share a communicator.
};

// A task as its worker sees it.
struct TaskContext {
  const Test& test;
  const Options& options;
  const Host& host;
  const Binding& binding;    // The worker's own cores and memory; it is already bound to them.
  std::vector<Gpu> gpus;     // Those of the test that this worker drives, in the test's order.
  const std::string& input;  // What the suite's `prepare` returned.
  // Emptied when the worker's next step is not in this suite, and after any exception.
  Cache& cache;
  Membership member;
  // The details of this member's last checkpoint in an earlier launch, from which a long task goes on.
  JsonText earlier;

  // Call once, between setting up and timing. Returns when every task of the step is ready too.
  std::function<void()> start_together;
  // Returns each member's `offer`, in member order, once all have called. The deadline names those that never
  // do.
  std::function<std::vector<std::string>(const std::string& offer)> all_gather;
  // Journals what a long task has found so far, so that it outlives a killed job. Wrong data makes the result
  // a failure while the task goes on.
  std::function<void(const Measurement& so_far, const std::optional<WrongData>& wrong)> checkpoint;
};

// Tests that run on one host at the same time.
using Round = std::vector<Test>;

// Data and functions; no MPI, statistics or verdict. src/suites/list.cpp lists them all.
struct Suite {
  std::string_view name;
  std::string_view summary;
  bool by_default = true;
  // A host without GPUs gets a not_run result for such a suite, unless --host-only is given.
  bool uses_gpus = true;

  // Either or both. plan_host is called once for each kind of host, and hosts then work side by side.
  // Under --host-only, hosts have no GPUs.
  std::vector<Round> (*plan_host)(const Host&, const Options&) = nullptr;
  std::vector<Step> (*plan_fleet)(const Inventory&, const Options&) = nullptr;

  // Optional. Reads the suite's input file on rank 0 before anything runs, and returns it as UTF-8 text for
  // the workers. Throws UsageError; appends to `warnings` what the report should mention.
  std::string (*prepare)(const Options&, std::vector<std::string>& warnings) = nullptr;

  // For tests without and with GPUs. WrongData and HardwareFault count against the hardware. NotApplicable
  // skips the task, and any other exception leaves it not run.
  Measurement (*measure_on_cpu)(TaskContext&) = nullptr;
  Measurement (*measure_on_gpu)(TaskContext&) = nullptr;
};

// Name a function of a *_gpu.cpp or *_nccl.cpp file, which not every build has.
#if SHAKEDOWN_HAS_CUDA
#define SHAKEDOWN_WITH_CUDA(function) (function)
#else
#define SHAKEDOWN_WITH_CUDA(function) nullptr
#endif
#if SHAKEDOWN_HAS_NCCL
#define SHAKEDOWN_WITH_NCCL(function) (function)
#else
#define SHAKEDOWN_WITH_NCCL(function) nullptr
#endif

}  // namespace shakedown
