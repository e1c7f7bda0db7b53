#pragma once

#include "model/run.hpp"
#include "report/formats.hpp"

namespace shakedown::cli {

// Keeps standard output for the report of `run --format`. While this lives, whatever else is printed there
// goes to standard error: MPI's transports, such as UCX, print their warnings to standard output.
class FormattedOutput {
 public:
  explicit FormattedOutput(const report::Format& format);
  FormattedOutput(const FormattedOutput&) = delete;
  FormattedOutput& operator=(const FormattedOutput&) = delete;
  ~FormattedOutput();

  // If it cannot, it says why on standard error and returns false.
  bool write(const Run& run, const Judgement& judgement) const;

 private:
  report::Format format_;
  int output_;  // The descriptor of the real standard output.
};

}  // namespace shakedown::cli
