#include "cli/formatted_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "core/error.hpp"

namespace shakedown::cli {
namespace {

void send_output_to(int descriptor) {
  std::cout.flush();
  dup2(descriptor, STDOUT_FILENO);
}

}  // namespace

FormattedOutput::FormattedOutput(const report::Format& format)
    : format_{format}, output_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)} {
  send_output_to(STDERR_FILENO);
}

FormattedOutput::~FormattedOutput() {
  send_output_to(output_);
  close(output_);
}

bool FormattedOutput::write(const Run& run, const Judgement& judgement) const {
  send_output_to(output_);
  bool is_written = true;
  try {
    format_.write(std::cout, run, judgement);
    if (!std::cout.flush())
      throw Error{"cannot write to standard output",
                  "free some space, then print it with `shakedown report`"};
  } catch (const Error& error) {
    std::cerr << "shakedown: " << error.what() << '\n';
    is_written = false;
  }
  send_output_to(STDERR_FILENO);
  return is_written;
}

}  // namespace shakedown::cli
