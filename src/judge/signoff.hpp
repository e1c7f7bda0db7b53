#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::judge {

// Joins the runs of one delivery into an ordinary run, which `judge` then decides. docs/signoff.md gives the
// rules. `names` are oldest first. `load` is called once for each, newest first, so that only one run at a
// time is held whole. Without `expectations`, those that the runs hold apply. Throws UsageError for runs that
// cannot be joined.
Run join_runs(const std::vector<std::string>& names, const std::function<Run(std::size_t)>& load,
              const JsonText& expectations = {});

}  // namespace shakedown::judge
