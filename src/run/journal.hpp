#pragma once

#include <cstddef>
#include <filesystem>
#include <istream>
#include <string>
#include <vector>

#include "model/run.hpp"

// journal.jsonl: one JSON object a line, appended as things happen. docs/formats.md describes the records.
namespace shakedown::run {

inline constexpr int journal_version = 1;
inline constexpr const char* journal_name = "journal.jsonl";

// The reasons of tasks without a result.
inline constexpr const char* not_reached = "not reached";
inline constexpr const char* in_flight = "in flight when the run ended";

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
  // Appends tasks to the plan and returns the index of the first.
  std::size_t plan(const Step& step);
  void start(std::size_t first_task, std::size_t count);
  // A later result for the same task replaces an earlier one, which was a checkpoint.
  void record(std::size_t task, Result result);
  void note(Finding finding);
  // Puts what was written beyond a crash of this host.
  void sync();
  void finish(Seconds took);
  // Marks that rank 0 has reported and is ending the job early, which the launch scripts watch for.
  void mark_abort();
  // Gives the directory back when the run is refused before anything was measured.
  void discard();

 private:
  void append(std::string line);
  [[noreturn]] void fail();

  std::filesystem::path directory_;
  bool made_directory_ = false;
  int file_ = -1;
  bool broken_ = false;
  Run run_;
};

// Reads a directory's journal, however it ended. Throws UsageError if there is none or it is of a newer
// version.
Run read_journal(const std::filesystem::path& directory);
Run read_journal(std::istream& lines, const std::string& name);
// Whether a live process still appends to it.
bool is_being_written(const std::filesystem::path& directory);

}  // namespace shakedown::run
