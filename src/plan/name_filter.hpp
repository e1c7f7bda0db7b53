#pragma once

#include <regex.h>

#include <string>

namespace shakedown::plan {

// --filter: an extended regular expression, found anywhere in a test's name. \d and (?:) work too.
// It uses the C library, since std::regex overflows the stack on some patterns.
class NameFilter {
 public:
  // Throws UsageError, which for a name of nvbandwidth's gives ours.
  explicit NameFilter(const std::string& pattern);
  NameFilter(const NameFilter&) = delete;
  NameFilter& operator=(const NameFilter&) = delete;
  ~NameFilter() { regfree(&compiled_); }

  bool matches(const std::string& name) const {
    return regexec(&compiled_, name.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

}  // namespace shakedown::plan
