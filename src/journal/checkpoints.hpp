#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "journal/history.hpp"

// A long task's first checkpoint is journalled whole, and the later ones as what has changed.
// docs/formats.md gives their form.
namespace shakedown::journal {

// The line that turns one checkpoint into the next. Nothing if more has changed than such a line can say.
std::optional<std::string> change_record(std::size_t task, const Result& earlier, const Result& later,
                                         Seconds at);

// The changes that a reader has met. They are parsed only at the end, since in a finished run a whole result
// has replaced them all.
class PendingChanges {
 public:
  // False if the line is of another type, or not spelled as change_record spells it. Throws if it is damaged.
  bool add_line(History& history, const std::string& line, std::size_t number);
  void add(const Run& run, const Json& record, std::string line, std::size_t number);
  void drop(std::size_t task) { lines_.erase(task); }
  // Returns the numbers of the lines that are damaged.
  std::vector<std::size_t> apply_to(Run& run);

 private:
  struct Line {
    std::size_t number;
    std::string text;
  };
  std::map<std::size_t, std::vector<Line>> lines_;  // By task.
};

}  // namespace shakedown::journal
