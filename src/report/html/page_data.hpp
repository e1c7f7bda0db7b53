#pragma once

#include <cstddef>
#include <string>

#include "model/run.hpp"
#include "report/html/one_host.hpp"

namespace shakedown::report {

// The JSON that model.js reads, safe inside a <script> element. Every value is in it. Details and time series
// fill what is left of `budget`, those that findings cite first. `one_host` is null for a whole fleet.
std::string page_data(const Run& run, const Judgement& judgement, const OneHost* one_host, Bytes budget);

}  // namespace shakedown::report
