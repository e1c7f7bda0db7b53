#pragma once

#include <ostream>
#include <string>

#include "model/run.hpp"
#include "report/plan.hpp"

namespace shakedown::report {

// What was run, the checks, what was left out, the findings, and the verdict on the last line. A run of one
// host has its tables too, and that of a fleet is kept to about a screen.
void write_text(std::ostream& out, const Run& run, const Judgement& judgement);
// The tables and findings of one host, and its own verdict. Throws UsageError if the run has no such host.
void write_host_text(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& host);

void write_plan_text(std::ostream& out, const Plan& plan);

// "node2 gpu3", "node2 <-> node5", "rail nic2" or "run"; safe to print.
std::string place_of(const Finding& finding, const Inventory& inventory);

}  // namespace shakedown::report
