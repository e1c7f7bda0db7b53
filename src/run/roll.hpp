#pragma once

#include <filesystem>
#include <string>
#include <vector>

// MPI cannot say who died, least of all when that was rank 0. So under the launch scripts each rank keeps a
// small file in a shared folder, the roll, and adds a last word however it ends. A rank that died has none.
namespace shakedown::run {

// Names the folder. Without it, or on a host that cannot write there, nothing is kept.
inline constexpr const char* roll_variable = "SHAKEDOWN_ROLL";

enum class LastWord {
  none,
  left,        // In order, or because it was told to stop.
  gave_up,     // MPI did not start or end in time.
  orphaned,    // Rank 0 fell silent.
  named_loss,  // Rank 0 has journalled why it aborts the job.
};

struct RollEntry {
  int rank = 0;
  std::string machine;  // The kernel's name for it.
  std::string host;     // The run's name for it. Empty until MPI has started.
  LastWord last_word = LastWord::none;
};

void sign_roll(int rank);
bool is_on_a_roll();
void note_joining(const std::string& host);
// Safe in a signal handler. Of several words the most telling counts, which is the latest in LastWord.
void leave_last_word(LastWord word);

std::vector<RollEntry> read_roll(const std::filesystem::path& folder);

}  // namespace shakedown::run
