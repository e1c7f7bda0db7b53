#pragma once

#include <string>

#include "journal/history.hpp"

namespace shakedown::run {

// "0.1.0 b08f70d". Only the same build can join a job, or go on with a run.
std::string build_of(const RunInfo& info);

// The options with which `launch` goes on with this run: the run's own, with any new deadline. Throws
// UsageError, naming `directory`, if it cannot go on or asks for something else.
Options options_to_resume(const journal::History& history, const RunInfo& launch,
                          const std::string& directory);

}  // namespace shakedown::run
