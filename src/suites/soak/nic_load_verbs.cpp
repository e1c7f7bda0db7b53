#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "model/nic_ends.hpp"
#include "model/serialize.hpp"
#include "model/setup_error.hpp"
#include "model/soak_lines.hpp"
#include "suites/rdma/member.hpp"
#include "suites/soak/nic_load.hpp"
#include "suites/soak/record.hpp"
#include "topology/nic_state.hpp"

namespace shakedown::suites::soak {
namespace {

class NicLoad {
 public:
  explicit NicLoad(TaskContext& context)
      : context_{context},
        nic_{nic_of_member(context.test, static_cast<std::size_t>(context.member.index))},
        device_{raw_rdma::open_own_adapter(context)},
        flow_{device_, {context.test.bytes}, raw_rdma::own_memory(context)} {
    flow_.connect(exchange(flow_.offer()));
    exchange("");
    flow_.write_for(Seconds{0});
  }

  Measurement run() {
    context_.start_together();
    const Test& test = context_.test;
    Record record{{.kind = ComponentKind::nic, .index = nic_}, test.duration, context_.earlier};
    const Seconds round = round_length(test.duration / 2, context_.options.deadline);
    start_ = std::chrono::steady_clock::now();
    for (bool time_is_up = false; !time_is_up;) {
      try {
        time_is_up = run_round(record, round);
      } catch (const Error&) {
        // The counters tell which of the two ports lost its link.
        context_.checkpoint(so_far(record), record.wrong());
        throw;
      }
      if (time_is_up || record.take_checkpoint()) {
        context_.checkpoint(so_far(record), record.wrong());
      } else {
        context_.checkpoint({}, std::nullopt);
      }
    }
    if (const auto wrong = record.wrong()) throw WrongData{*wrong};
    return so_far(record);
  }

 private:
  // Returns the other member's text, or this one's if it is alone.
  std::string exchange(const std::string& own) {
    if (context_.member.count == 1) return own;
    return context_.all_gather(own).at(static_cast<std::size_t>(1 - context_.member.index));
  }

  // Returns whether it was the last.
  bool run_round(Record& record, Seconds round) {
    const auto end = std::chrono::steady_clock::now() + round;
    const rdma::Burst burst = flow_.write_for(round);
    // Simulated writes take no real time.
    std::this_thread::sleep_until(end);
    record.end_round(std::chrono::steady_clock::now() - start_);
    record.add_rate(soak_lines::rdma, "GB/s", gb_per_s(context_.test.bytes * burst.writes, burst.took));
    const bool is_last = record.now() >= context_.test.duration;
    const bool is_others_last = !exchange(is_last ? "last" : "").empty();
    try {
      flow_.check();
    } catch (const WrongData& wrong) {
      const bool is_alone = context_.member.count == 1;
      record.note_wrong(
          WrongData{wrong.what(), is_alone ? std::vector{nic_part(nic_)} : std::vector<std::string>{}});
    }
    flow_.poison();
    exchange("");
    return is_last || is_others_last;
  }

  // A task's result has only one member's details at its top, so each reads both ports.
  Measurement so_far(const Record& record) const {
    Json details = record.details();
    for (const int nic : context_.test.nics)
      details["nics"][nic_part(nic)] = encode(topology::read_nic_state(*context_.host.find_nic(nic)));
    return {.value = record.mean_rate(), .details = details};
  }

  TaskContext& context_;
  int nic_;
  rdma::Device device_;
  rdma::Flow flow_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace

// The rdma suite judges whether a NIC can start at all.
Measurement measure_nics(TaskContext& context) {
  std::optional<NicLoad> load;
  try {
    load.emplace(context);
  } catch (const RemoteError&) {
    if (!context.earlier.empty()) throw;
    throw NotApplicable{"these two ports do not reach each other, and may be on separate fabrics by design"};
  } catch (const SetupError& error) {
    throw NotApplicable{error.advice.cause};
  }
  return load->run();
}

}  // namespace shakedown::suites::soak
