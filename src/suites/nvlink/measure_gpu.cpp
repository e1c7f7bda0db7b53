#include <fmt/core.h>

#include <exception>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/platform.hpp"
#include "gpu/shareable_memory.hpp"
#include "suites/copy/flow.hpp"
#include "suites/nvlink/descriptor_socket.hpp"
#include "suites/nvlink/nvlink.hpp"

namespace shakedown::suites::nvlink {
namespace {

constexpr Sampling sampling{.least = least_batches, .precision = 0.01, .time_cap = Seconds{0.25}};

// What a worker keeps from one test to the next.
struct Holdings {
  copy::Pool pool;
  std::optional<gpu::ShareableMemory> lent;
};

struct OtherEndFailed : std::exception {};

// One end of a test. Each lends the other a buffer, and then copies to or from the other's in its turn.
class End {
 public:
  explicit End(TaskContext& context)
      : context_{context},
        gpu_{context.gpus.front()},
        holdings_{context.cache.get<Holdings>()},
        size_{platform::bytes_to_move(context.test.bytes)},
        pattern_{std::hash<std::string>{}(gpu_.uuid) + static_cast<std::size_t>(context.member.index)} {}

  Measurement measure() {
    const Json other = exchange([&] { return lend(); });
    if (socket_) exchange([&] { return pass_descriptor(other); });
    exchange([&] { return borrow(other); });
    const copy::RemoteEnd far{{borrowed_->data(), size_}, other.at("label"), Pattern{other.at("seed")}};
    Measurement measured;
    try {
      measured = copy_in_turn(far);
    } catch (const HardwareFault& fault) {
      // The fault may lie at either end, or between them.
      throw RemoteError{fmt::format("while using the memory of {}: {}", far.label, cause_in(fault.what())),
                        "look for Xid lines in the kernel logs of both hosts"};
    }
    // The other end has checked this buffer over the link. That cannot show that its copies reached this GPU.
    const std::string wrong = at_gpu().checker.find_wrong(holdings_.lent->data(), size_, pattern_);
    if (!wrong.empty())
      throw WrongData{fmt::format("in the memory that {} wrote to and found right, {}", far.label, wrong)};
    return measured;
  }

 private:
  copy::GpuContext& at_gpu() { return holdings_.pool.context_of(gpu_); }

  // Does a step and returns the other end's answer to its own. A step that fails is reported only once the
  // other has answered again, since its death would explain any failure, wrong data too.
  template <typename Step>
  Json exchange(Step step) {
    std::string own;
    try {
      own = step().dump();
    } catch (const std::exception&) {
      context_.all_gather("");
      context_.all_gather("");
      throw;
    }
    const std::string other = context_.all_gather(own).at(context_.member.index == 0 ? 1 : 0);
    if (!other.empty()) return Json::parse(other);
    context_.all_gather("");
    throw OtherEndFailed{};
  }

  Json lend() {
    const bool by_descriptor = context_.options.test_handles == "fd";
    std::optional<gpu::ShareableMemory>& lent = holdings_.lent;
    if (!lent || lent->size() != size_)
      lent.emplace(at_gpu().stream.device(), size_,
                   by_descriptor ? gpu::HandleKind::file_descriptor : gpu::HandleKind::fabric);
    at_gpu().checker.fill(lent->data(), size_, pattern_.poison());
    at_gpu().stream.wait();
    Json offer{{"label", context_.host.name + " " + gpu_part(gpu_.index)}, {"seed", pattern_.seed}};
    offer["handle"] =
        by_descriptor ? Json(socket_.emplace().address()) : Json(std::get<gpu::FabricHandle>(lent->handle()));
    return offer;
  }

  Json pass_descriptor(const Json& other) {
    socket_->send(std::get<int>(holdings_.lent->handle()), other.at("handle"));
    return true;
  }

  Json borrow(const Json& other) {
    borrowed_.emplace(at_gpu().stream.device(), size_,
                      socket_ ? gpu::MemoryHandle{socket_->receive()}
                              : gpu::MemoryHandle{other.at("handle").get<gpu::FabricHandle>()});
    return true;
  }

  Measurement copy_in_turn(const copy::RemoteEnd& far) {
    copy::Route route = copy::to_route(context_.test.params);
    copy::Leg& leg = route.legs.front();
    (leg.from == copy::remote ? leg.to : leg.from) = leg.driver = gpu_.index;
    copy::Flow flow{route, context_.host, context_.test.bytes, holdings_.pool, &far};
    gpu::Timer timer{flow.streams()};
    context_.start_together();
    const auto wait_for_the_other = [&] { exchange([] { return Json(true); }); };
    if (context_.member.index == 1) wait_for_the_other();
    Samples samples;
    exchange([&] {
      samples = timer.sample(
          sampling, [&] { flow.enqueue(); }, batch_time, [&] { flow.check(); });
      // A check leaves poison behind, so one more copy gives the buffer's owner something to find.
      flow.enqueue();
      flow.streams().front()->wait();
      // The owner may free its memory once this end has answered.
      borrowed_.reset();
      return Json(true);
    });
    if (context_.member.index == 0) wait_for_the_other();

    Json details{{"payload_bytes", flow.bytes()},
                 {"driven_by", context_.host.name + " " + gpu_part(gpu_.index)}};
    if (!timer.gated()) details["includes_launch_cost"] = true;
    const double value = gb_per_s(flow.bytes(), median(samples));
    return {.value = value, .samples = std::move(samples), .details = details};
  }

  TaskContext& context_;
  const Gpu& gpu_;
  Holdings& holdings_;
  Bytes size_;
  Pattern pattern_;  // Of this end's buffer. Data from any other GPU's does not match it.
  std::optional<DescriptorSocket> socket_;
  std::optional<gpu::ShareableMemory> borrowed_;
};

}  // namespace

Measurement measure(TaskContext& context) try {
  return End{context}.measure();
} catch (const OtherEndFailed&) {
  // The task's result is that end's failure, which an error from here could hide.
  return {};
}

}  // namespace shakedown::suites::nvlink
