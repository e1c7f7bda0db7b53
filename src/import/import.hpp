#pragma once

#include <string_view>
#include <vector>

#include "import/log.hpp"
#include "model/run.hpp"

namespace shakedown::logs {

// Recognises the tools by the content. Throws UsageError, naming the file, if it recognises nothing.
// `default_host` is for logs that name none.
Log read_log(std::string_view file, std::string_view bytes, std::string_view default_host);

// One finished run from all the logs, with hosts in order of name. Run::info is left to the caller.
Run assemble(std::vector<Log> logs);

// A run without logs takes its hosts from the fabric.
void add_fabric(Run& run, Fabric fabric);

// The tasks in order, in parts small enough for one line of a journal each.
std::vector<Step> split_plan(std::vector<Task> tasks);

}  // namespace shakedown::logs
