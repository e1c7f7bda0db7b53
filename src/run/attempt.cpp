#include "run/attempt.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "model/serialize.hpp"

namespace shakedown::run {

Result to_result(const Measurement& measurement) {
  if (!std::isfinite(measurement.value)) {
    return {.status = Status::not_run, .reason = "the work was too short to time. Fix: raise --size"};
  }
  Result result{.status = Status::measured, .value = measurement.value, .details = measurement.details};
  for (const Seconds sample : measurement.samples)
    result.samples_s.push_back(static_cast<float>(sample.count()));
  return result;
}

Json attempt(const std::function<Measurement()>& measure) {
  Result result;
  bool remote = false;
  try {
    result = to_result(measure());
  } catch (const WrongData& wrong) {
    result = {.status = Status::failed, .fault = Kind::corrupt, .reason = wrong.what()};
    for (const std::string& part : wrong.suspects) result.suspects.push_back({.part = part});
  } catch (const NotApplicable& reason) {
    result = {.status = Status::not_applicable, .reason = reason.what()};
  } catch (const NotRun& reason) {
    result = {.status = Status::not_run, .reason = reason.what()};
  } catch (const std::bad_alloc&) {
    result = {.status = Status::not_run,
              .reason = "out of host memory. Fix: give the job more, or lower --size"};
  } catch (const std::exception& error) {
    result = {.status = Status::failed, .fault = Kind::crash, .reason = error.what()};
    remote = dynamic_cast<const RemoteError*>(&error) != nullptr;
  }
  return {{"type", "done"}, {"result", encode(result)}, {"remote", remote}};
}

}  // namespace shakedown::run
