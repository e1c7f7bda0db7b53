#include "core/memory_limit.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include "core/units.hpp"

namespace shakedown {

UsageError out_of_memory(const std::string& what, const std::string& remedy) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
    return {what + " does not fit in memory", remedy + ", or move to a larger machine"};
  return {
      fmt::format("{} does not fit in this process's limit of {} MiB of memory", what, limit.rlim_cur / MiB),
      remedy + ", or raise `ulimit -v`"};
}

}  // namespace shakedown
