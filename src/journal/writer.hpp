#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "journal/format.hpp"
#include "journal/history.hpp"

namespace shakedown::journal {

// Builds a Run and its journal together. Throws Error if the disk refuses a write; the Run is still updated.
class Journal {
 public:
  // Creates the directory and claims it. Throws UsageError if it is unwritable or already holds a run.
  Journal(const std::filesystem::path& directory, RunInfo info);
  // Claims the journal of a run that was cut short. The file stays as it is until something is appended,
  // which first drops a half-written line or plan. Throws UsageError if there is no run, or it is still
  // alive.
  explicit Journal(const std::filesystem::path& directory);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const Run& run() const { return run_; }
  // The run as a reader of the journal will see it. Nothing may be planned afterwards.
  const Run& final_run();
  const History& history() const { return history_; }
  const std::filesystem::path& directory() const { return directory_; }
  // How long this launch and those before it have run.
  Seconds elapsed() const;
  // Whether a later launch has taken the run over, having found this host cut off.
  bool is_superseded() const;

  void set_inventory(Inventory inventory);
  // Appends a step to the plan and returns the index of its first task.
  std::size_t plan(const Step& step);
  // Ends what was added since the inventory, a launch or a plan began. A resumed run drops whatever lacks
  // this.
  void mark_ready(int retest_passes);
  void resume(Resumption resumption, const std::vector<Rejoining>& hosts);
  void start(const std::vector<std::size_t>& tasks);
  // A later result for the same task replaces an earlier one, which was a checkpoint.
  void record(std::size_t task, Result result);
  // Records a checkpoint only if the watcher finds news in it.
  void offer(std::size_t task, Result checkpoint);
  // Sees each result before it is recorded, and says whether it holds news.
  using Watcher = std::function<bool(const Run& run, std::size_t task, const Result& result)>;
  void set_watcher(Watcher watcher) { watcher_ = std::move(watcher); }
  void note(Finding finding);
  void record(Xid xid);
  void record(XidWatch watch);
  // Writes a whole run, of which this journal holds nothing yet, and keeps it. The info stays this journal's.
  void store(Run whole);
  // Says why this launch ends early. The note holds until another launch goes on.
  void interrupt(Finding note);
  void lose(Loss loss);
  // Puts what was written beyond a crash of this host.
  void sync();
  void finish(Seconds took);
  // Marks that rank 0 is ending the job early, which the launch scripts watch for.
  void mark_abort(bool printed_summary);
  // Gives the directory back when the run is refused before anything was measured.
  void discard();

 private:
  void append(std::string line);
  void write_result(std::size_t task, Result result);
  void append_plan(std::size_t first, std::size_t end, bool continues);
  [[noreturn]] void fail();

  std::filesystem::path directory_;
  bool made_directory_ = false;
  int file_ = -1;
  bool broken_ = false;
  std::optional<Bytes> whole_length_;  // Where the file is to be cut before the next write.
  Watcher watcher_;
  History history_;
  Run& run_ = history_.run;
  std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  Seconds earlier_launches_{0};
};

// Replaces the journal by a copy, so that a rank 0 that is cut off can neither keep its lock nor write on.
void take_over(const std::filesystem::path& directory);

}  // namespace shakedown::journal
