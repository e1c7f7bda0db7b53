#include "cli/command_line.hpp"

int main(int argc, char** argv) { return shakedown::cli::execute({argv, argv + argc}); }
