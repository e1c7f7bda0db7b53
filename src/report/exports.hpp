#pragma once

#include <ostream>

#include "model/run.hpp"

// The formats that docs/reports.md describes. Each takes any run, even one without hosts.
namespace shakedown::report {

void write_html(std::ostream& out, const Run& run, const Judgement& judgement);
void write_csv(std::ostream& out, const Run& run, const Judgement& judgement);
void write_checks_csv(std::ostream& out, const Run& run, const Judgement& judgement);
void write_junit(std::ostream& out, const Run& run, const Judgement& judgement);
void write_prometheus(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
