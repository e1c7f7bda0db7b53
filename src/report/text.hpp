#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::report {

// What was run, the tables, what was not measured, the findings, and the verdict on the last line.
void write_text(std::ostream& out, const Run& run, const Judgement& judgement);
// The same, with the tables and findings of one host. Throws UsageError if the run has no such host.
void write_host_text(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& host);

void write_plan_text(std::ostream& out, const Inventory& inventory, const std::vector<Step>& steps,
                     const std::vector<Finding>& notes);

// "node2 gpu3", "node2 <-> node5" or "run"; safe to print.
std::string place_of(const Finding& finding, const Inventory& inventory);

}  // namespace shakedown::report
