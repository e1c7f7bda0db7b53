#pragma once

#include <cstddef>
#include <string>

#include "model/run.hpp"

namespace shakedown::report {

// The JSON that model.js reads, safe inside a <script> element. Every value is in it. Details and time series
// fill what is left of `budget`, those that findings cite first.
std::string page_data(const Run& run, const Judgement& judgement, Bytes budget);

}  // namespace shakedown::report
