#include "run/worker.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/turns.hpp"
#include "run/channel.hpp"
#include "run/messages.hpp"
#include "topology/binding.hpp"
#include "topology/discover.hpp"

namespace shakedown::run {
namespace {

FoundGpus answer(const FindGpus& order, Probe probe) {
  FoundGpus found{std::move(probe)};
  for (const std::string& pci : order.on_bus) {
    if (std::ranges::count(found.probe.gpus, pci, &Gpu::pci) == 0 && topology::is_withheld(pci))
      found.withheld.push_back(pci);
  }
  return found;
}

class Worker {
 public:
  explicit Worker(Measure measure) : measure_{measure} {}

  void serve(const std::function<Probe()>& probe) {
    std::optional<Probe> probed;
    const auto find_gpus = [&](FindGpus& order) {
      if (!probed) probed = probe();
      if (!order.only_starts) tell(answer(order, *probed));
    };
    const Overloaded obey{find_gpus, [&](Place& place) { place_ = std::move(place); },
                          [&](Input& input) { inputs_[input.suite] = std::move(input.text); },
                          [&](RunTask& order) { take(std::move(order)); }, [](auto&) {}};
    while (const auto line = channel_.receive()) {
      Order order = read_order(*line);
      std::visit(obey, order);
    }
  }

 private:
  struct StepState {
    std::size_t unfinished = 0;
    std::size_t ready = 0;
    bool has_started = false;
  };

  void take(RunTask order) {
    if (orders_.emplace_back(std::move(order)).more_follow) return;
    const RunTask& first = orders_.front();
    tell(Started{first.worker});
    if (std::exchange(cache_is_stale_, false) || first.test.suite != cached_suite_) cache_.clear();
    cached_suite_ = first.test.suite;

    step_ = {.unfinished = orders_.size()};
    std::vector<std::function<void()>> jobs;
    jobs.reserve(orders_.size());
    for (const RunTask& one : orders_) jobs.emplace_back([&] { run(one); });
    if (first.test.shares_nothing) {
      run_in_turns(jobs);
    } else {
      for (const auto& job : jobs) job();
    }
    orders_.clear();
  }

  void run(const RunTask& order) {
    const Done done{order.worker, attempt([&] { return measure(order); }), order.task};
    if (done.outcome.spoils_worker) {
      // The CUDA context may be beyond use, and tidying it up could hang.
      tell(done);
      _exit(1);
    }
    cache_is_stale_ |= done.outcome.result.status != Status::measured || !order.keep_cache;
    // A member of a collective is done once NCCL has taken its data, which may not have left yet. Ending its
    // communicator now would hang the others, so that waits for the next task.
    if (--step_.unfinished == 0 && cache_is_stale_ && order.member.count == 1) cache_.clear();
    tell(done);
  }

  // The worker's own tasks line up first, and the last of them asks rank 0 for all.
  void start_together(const RunTask& order) {
    ++step_.ready;
    while (step_.ready < step_.unfinished && !step_.has_started && give_way()) {
    }
    if (!std::exchange(step_.has_started, true) && !order.alone) ask(Ready{order.worker});
  }

  Measurement measure(const RunTask& order) {
    bind(order.binding);
    TaskContext context{.test = order.test,
                        .options = place_.options,
                        .host = place_.host,
                        .binding = binding_,
                        .input = inputs_[order.test.suite],
                        .cache = cache_,
                        .member = order.member,
                        .earlier = order.earlier};
    for (const int index : order.gpus) context.gpus.push_back(*place_.host.find_gpu(index));
    context.start_together = [&] { start_together(order); };
    context.all_gather = [&](const std::string& own) {
      std::vector<std::string> offers(static_cast<std::size_t>(order.member.count));
      for (Offer& offer : ask(Arrived{order.worker, own}).offers)
        offers.at(offer.member) = std::move(offer.text);
      return offers;
    };
    context.checkpoint = [&](const Measurement& so_far, const std::optional<WrongData>& wrong) {
      Result result = wrong ? to_result(*wrong) : to_result(so_far);
      result.details = so_far.details;
      tell(Checkpoint{order.worker, std::move(result)});
    };
    return measure_(context);
  }

  void bind(Binding binding) {
    if (binding.cores == binding_.cores && binding.memory_numa == binding_.memory_numa) return;
    const Cpus granted = topology::bind_process(binding);
    // Elsewhere the figures would stand under the wrong name.
    if (granted != binding.cpus()) {
      throw NotRun{fmt::format("the worker asked for CPUs {} and got {}", format_ranges(binding.cpus()),
                               format_ranges(granted)),
                   "launch with --bind-to none or --cpu-bind=none, on a whole node"};
    }
    binding_ = std::move(binding);
  }

  void tell(const Report& report) { channel_.send(write_report(report)); }

  Go ask(const Report& question) {
    tell(question);
    const auto answer = channel_.receive();
    if (!answer) _exit(1);
    return std::get<Go>(read_order(*answer));
  }

  Measure measure_;
  Channel channel_{worker_socket};
  Place place_;
  Binding binding_;
  std::map<std::string, std::string> inputs_;
  std::string cached_suite_;
  bool cache_is_stale_ = false;
  Cache cache_;
  std::vector<RunTask> orders_;  // Of this step.
  StepState step_;
};

}  // namespace

int serve_as_worker(Measure measure, const std::function<Probe()>& probe) {
  struct stat socket {};
  if (fstat(worker_socket, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
    throw UsageError{"`worker` is started by `run`, not by hand", "see `shakedown --help`"};
  }
  // If the rank died before this call, the socket's end says so.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A core dump with gigabytes of pinned memory would turn a crash into a hang.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  Worker{measure}.serve(probe);
  return 0;
}

}  // namespace shakedown::run
