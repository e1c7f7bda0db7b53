#include "run/worker.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/serialize.hpp"
#include "run/attempt.hpp"
#include "run/channel.hpp"
#include "topology/binding.hpp"
#include "topology/discover.hpp"

namespace shakedown::run {
namespace {

Json answer_probe(const Json& order, const Probe& found) {
  Json answer = encode(found);
  Json& withheld = answer["withheld"] = Json::array();
  for (const std::string& pci : order["on_bus"].get<std::vector<std::string>>()) {
    if (std::ranges::count(found.gpus, pci, &Gpu::pci) == 0 && topology::is_withheld(pci))
      withheld.push_back(pci);
  }
  return answer;
}

class Worker {
 public:
  explicit Worker(Measure measure) : measure_{measure} {}

  void serve(const std::function<Probe()>& probe) {
    while (const auto line = channel_.receive()) {
      Json order = Json::parse(*line);
      if (order["type"] == "probe") {
        channel_.send(answer_probe(order, probe()));
      } else if (order["type"] == "place") {
        host_ = decode<Host>(order["host"]);
        options_ = decode<Options>(order["options"]);
      } else if (order["type"] == "input") {
        inputs_[order["suite"]] = std::move(order["text"].get_ref<std::string&>());
      } else if (order["type"] == "run") {
        run(order);
      }
    }
  }

 private:
  void run(const Json& order) {
    channel_.send({{"type", "started"}});
    const auto test = decode<Test>(order["test"]);
    if (std::exchange(cache_is_stale_, false) || test.suite != cached_suite_) cache_.clear();
    cached_suite_ = test.suite;

    Json done = attempt([&] { return measure(test, order); });
    const Json& result = done["result"];
    if (done.contains("spoils_worker")) {
      // The CUDA context may be beyond use, and tidying it up could hang.
      channel_.send(done);
      _exit(1);
    }
    if (result["status"] != "measured" || !order["keep_cache"]) {
      // A member of a collective is done once NCCL has taken its data, which may not have left yet. Ending
      // its communicator now would hang the others, so that waits for the next task.
      cache_is_stale_ = true;
      if (order["members"] == 1) cache_.clear();
    }
    channel_.send(done);
  }

  Measurement measure(const Test& test, const Json& order) {
    bind(decode<Binding>(order["binding"]));
    TaskContext context{
        .test = test,
        .options = options_,
        .host = host_,
        .binding = binding_,
        .input = inputs_[test.suite],
        .cache = cache_,
        .member = {.index = order["member"], .count = order["members"], .group = order["group"]}};
    for (const int index : order["gpus"]) context.gpus.push_back(*host_.find_gpu(index));
    context.start_together = [this, waits = !order["alone"].get<bool>()]() mutable {
      if (std::exchange(waits, false)) ask({{"type", "ready"}});
    };
    context.all_gather = [this, count = order["members"].get<std::size_t>()](const std::string& offer) {
      const Json answer = ask({{"type", "arrived"}, {"offer", offer}});
      std::vector<std::string> offers(count);
      for (const Json& entry : answer["offers"]) offers.at(entry[0]) = entry[1];
      return offers;
    };
    context.checkpoint = [this](const Measurement& so_far, const std::optional<WrongData>& wrong) {
      Result result = wrong ? to_result(*wrong) : to_result(so_far);
      result.details = so_far.details;
      channel_.send({{"type", "checkpoint"}, {"result", encode(result)}});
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

  Json ask(const Json& question) {
    channel_.send(question);
    const auto answer = channel_.receive();
    if (!answer) _exit(1);
    return Json::parse(*answer);
  }

  Measure measure_;
  Channel channel_{worker_socket};
  Host host_;
  Options options_;
  Binding binding_;
  std::map<std::string, std::string> inputs_;
  std::string cached_suite_;
  bool cache_is_stale_ = false;
  Cache cache_;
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
