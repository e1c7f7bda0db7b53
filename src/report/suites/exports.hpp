#pragma once

#include <ostream>

#include "model/run.hpp"

// The formats that hold one suite's results, as the tool that it stands in for writes them. Each is in the
// file that is named for its suite.
namespace shakedown::report {

// copy: gpu_copy's "name value" lines. With several hosts, "# host NAME" precedes each one's.
void write_superbench(std::ostream& out, const Run& run, const Judgement& judgement);
// nccl: a table for each collective and group of hosts. In-place runs are not measured, and read N/A.
void write_nccl_tests(std::ostream& out, const Run& run, const Judgement& judgement);
// arrays
void write_pytest_benchmark(std::ostream& out, const Run& run, const Judgement& judgement);
// events
void write_google_benchmark(std::ostream& out, const Run& run, const Judgement& judgement);
// speedup
void write_speedup_json(std::ostream& out, const Run& run, const Judgement& judgement);
// indicators: the cold and warm figures of docs/indicators.md. Throws UsageError if the run has none.
void write_indicators_json(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
