#include <iostream>

#include "cli/command_line.hpp"
#include "core/error.hpp"
#include "model/run.hpp"
#include "tests/sim/switches.hpp"

int main(int argc, char** argv) {
  if (argc < 2 || std::string_view{argv[1]} != "cabling") return shakedown::cli::execute({argv, argv + argc});
  try {
    if (argc > 2)
      throw shakedown::UsageError{"cabling takes no arguments", "name the scenario in SHAKEDOWN_SCENARIO"};
    std::cout << shakedown::sim::cabling() << std::flush;
    return std::cout ? 0 : shakedown::exit_usage;
  } catch (const std::exception& error) {
    std::cerr << "shakedown-sim: " << error.what() << '\n';
    return shakedown::exit_usage;
  }
}
