#pragma once

#include <ostream>

#include "model/run.hpp"

// The output of the tools that Shakedown's suites stand in for, so that existing scripts can read it.
namespace shakedown::report {

// gpu_copy's "name value" lines. With several hosts, "# host NAME" precedes each one's.
void write_superbench(std::ostream& out, const Run& run, const Judgement& judgement);

// nccl-tests' table for each collective and group of hosts. In-place runs are not measured, and read N/A.
void write_nccl_tests(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
