#pragma once

#include <string>

#include "model/run.hpp"

namespace shakedown::report {

// {host: {part: {reading: [before, after]}}}, for the hosts with a finding on a counter or a link's state.
std::string readings_json(const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
