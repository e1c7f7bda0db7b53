#pragma once

#include <string>
#include <string_view>

#include "model/run.hpp"

// The journal's lines, without their ends.
namespace shakedown::journal {

std::string record_of(std::string_view type, const Json& body);
// A checkpoint's record also says `at` what time in the run it came.
std::string result_record(std::size_t task, const Test& test, const Result& result, Seconds at);
// For writing many at once.
void add_result_record(std::string& out, std::size_t task, const Test& test, const Result& result);

}  // namespace shakedown::journal
