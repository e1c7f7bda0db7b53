#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "journal/format.hpp"
#include "model/run.hpp"

namespace shakedown::journal {

// Builds a Run and its journal together. Throws Error if the disk refuses a write; the Run is still updated.
class Journal {
 public:
  // Creates the directory and claims it. Throws UsageError if it is unwritable or already holds a run.
  Journal(const std::filesystem::path& directory, RunInfo info);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const Run& run() const { return run_; }
  const std::filesystem::path& directory() const { return directory_; }

  void set_inventory(Inventory inventory);
  // Appends a step to the plan and returns the index of its first task.
  std::size_t plan(const Step& step);
  void start(std::size_t first_task, std::size_t count);
  // A later result for the same task replaces an earlier one, which was a checkpoint.
  void record(std::size_t task, Result result);
  void note(Finding finding);
  // Writes a whole run, of which this journal holds nothing yet, and keeps it. The info stays this journal's.
  void store(Run whole);
  // Puts what was written beyond a crash of this host.
  void sync();
  void finish(Seconds took);
  // Marks that rank 0 has reported and is ending the job early, which the launch scripts watch for.
  void mark_abort();
  // Gives the directory back when the run is refused before anything was measured.
  void discard();

 private:
  void append(std::string line);
  void append_plan(std::size_t first, std::size_t end, bool continues);
  [[noreturn]] void fail();

  std::filesystem::path directory_;
  bool made_directory_ = false;
  int file_ = -1;
  bool broken_ = false;
  std::size_t steps_ = 0;
  Run run_;
};

}  // namespace shakedown::journal
