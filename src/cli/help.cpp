#include "cli/help.hpp"

#include <fmt/core.h>

#include "core/spelling.hpp"
#include "core/text.hpp"

namespace shakedown::cli {
namespace {

struct Example {
  std::string_view command;
  std::string_view purpose;
  std::string_view line;
  bool is_in_overview = false;
};

constexpr Example examples[] = {
    {"run", "Check this machine", "shakedown run", true},
    {"run", "Check a cluster against a platform",
     "shakedown-mpirun --hostfile hosts --expect hgx-h100 --out quick", true},
    {"run", "Time the copies of two GPUs", "shakedown run --suite copy --gpus 0,1 --format csv", true},
    {"run", "Hold the GPUs at their power limit", "shakedown run --suite soak,health --duration 1h30m"},
    {"plan", "See the checks, their limits and the time, before a run",
     "shakedown plan --expect hgx-h100 --hosts 64", true},
    {"report", "Show one host of a finished run", "shakedown report quick --host node7", true},
    {"report", "Print the commands that drain the failed hosts", "shakedown report quick --format drain"},
    {"compare", "See what a repair cleared", "shakedown compare quick retest"},
    {"signoff", "Give one verdict for a run and its retest", "shakedown signoff quick retest --out delivery"},
    {"import", "Judge a vendor's logs", "shakedown import logs/*.txt --out vendor"},
    {"baseline", "Keep a good run as the standard for later ones", "shakedown baseline delivery > site.json"},
};

}  // namespace

std::string examples_of(std::string_view command) {
  std::string text;
  for (const Example& example : examples) {
    if (command.empty() ? example.is_in_overview : example.command == command)
      text += fmt::format("  {}:\n    {}\n", example.purpose, example.line);
  }
  return text.empty() ? text : "\n\nExamples:\n" + text;
}

UsageError unknown_word(std::string_view kind, std::string_view typed,
                        const std::vector<std::string>& known) {
  const auto nearest = nearest_word(typed, known);
  return UsageError{fmt::format("there is no {} '{}'", kind, printable(typed)),
                    nearest ? fmt::format("the nearest is '{}'; --help lists them all", *nearest)
                            : "see --help, which lists them all"};
}

}  // namespace shakedown::cli
