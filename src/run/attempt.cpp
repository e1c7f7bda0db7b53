#include "run/attempt.hpp"

#include <cmath>
#include <csignal>

#include "model/setup_error.hpp"
#include "run/signals.hpp"

namespace shakedown::run {
namespace {

Result crash(std::string reason) {
  return {.status = Status::failed, .fault = Kind::crash, .reason = std::move(reason)};
}
Result not_run(std::string reason) { return {.status = Status::not_run, .reason = std::move(reason)}; }

}  // namespace

Result to_result(const Measurement& measurement) {
  if (!std::isfinite(measurement.value)) return not_run("the work was too short to time. Fix: raise --size");
  Result result{.status = Status::measured, .value = measurement.value, .details = measurement.details};
  for (const Seconds sample : measurement.samples)
    result.samples_s.push_back(static_cast<float>(sample.count()));
  return result;
}

Result to_result(const WrongData& wrong) {
  Result result{.status = Status::failed, .fault = Kind::corrupt, .reason = wrong.what()};
  for (const std::string& part : wrong.suspects) result.suspects.push_back({.part = part});
  return result;
}

MemberOutcome attempt(const std::function<Measurement()>& measure) try {
  return {.result = to_result(measure())};
} catch (const WrongData& wrong) {
  return {.result = to_result(wrong)};
} catch (const HardwareFault& fault) {
  return {.result = crash(fault.what()), .spoils_worker = true};
} catch (const RemoteError& error) {
  return {.result = crash(error.what()), .remote = true, .spoils_worker = true};
} catch (const NotApplicable& reason) {
  return {.result = {.status = Status::not_applicable, .reason = reason.what()}};
} catch (const SetupError& error) {
  return {.result = not_run(error.what()), .setup = error.advice};
} catch (const NotRun& reason) {
  return {.result = not_run(reason.what())};
} catch (const std::bad_alloc&) {
  return {.result = not_run("out of host memory. Fix: give the job more, or lower --size")};
} catch (const std::exception& error) {
  return {.result = not_run(std::string{"an error that does not point at the hardware: "} + error.what()),
          .spoils_worker = true};
}

MemberOutcome outcome_of_death(const std::string& how, int signal) {
  const std::string cause = "the worker " + how;
  if (is_crash_signal(signal)) return {.result = crash(cause)};
  const char* advice =
      signal == SIGKILL
          ? ", most likely for lack of memory. Fix: look for oom-kill in the kernel log; give the job more "
            "memory, or lower --size"
          : ". Fix: look for the cause in the job's error output, and run again";
  return {.result = not_run(cause + advice), .killed = signal != 0};
}

}  // namespace shakedown::run
