#pragma once

#include <ostream>

#include "model/run.hpp"

// The compute suites in the JSON of the tools that first measured the same things.
//
// Those tools know one device, so a benchmark's first GPU or NUMA node has the tool's own name, which
// existing scripts look for, and the others have their host and part added to it.
namespace shakedown::report {

// The arrays suite.
void write_pytest_benchmark(std::ostream& out, const Run& run, const Judgement& judgement);
// The events suite.
void write_google_benchmark(std::ostream& out, const Run& run, const Judgement& judgement);
// The speedup suite.
void write_speedup_json(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
