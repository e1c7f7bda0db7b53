#include "run/roll.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "core/files.hpp"
#include "core/text.hpp"

namespace shakedown::run {
namespace {

constexpr std::array<std::string_view, 5> words{"\n", "left\n", "gave up\n", "orphaned\n",
                                                "named the loss\n"};
constexpr std::string_view joined = "joined as ";

// Signal handlers can reach only globals.
std::atomic<int> own_file{-1};
std::atomic<int> roll_folder{-1};

void add(std::string_view line) {
  if (own_file >= 0) [[maybe_unused]]
    const auto written = write(own_file, line.data(), line.size());
}

}  // namespace

// The machine is in the file's name, since a host that is cut off may never get its writes out.
void sign_roll(int rank) {
  const char* folder = std::getenv(roll_variable);
  utsname system{};
  if (folder == nullptr || uname(&system) != 0) return;
  roll_folder = open(folder, O_DIRECTORY | O_CLOEXEC);
  own_file = openat(roll_folder, fmt::format("{}@{}", rank, system.nodename).c_str(),
                    O_WRONLY | O_CREAT | O_APPEND | O_DSYNC | O_CLOEXEC, 0666);
}

bool is_on_a_roll() { return own_file >= 0; }

void note_joining(const std::string& host) { add(fmt::format("{}{}\n", joined, host)); }

void leave_last_word(LastWord word) {
  add(words[static_cast<std::size_t>(word)]);
  // With a host cut off, mpirun may never end by itself. The scripts watch for this file.
  if (word != LastWord::left && own_file >= 0)
    close(openat(roll_folder, "ending", O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}

std::vector<RollEntry> read_roll(const std::filesystem::path& folder) {
  std::vector<RollEntry> roll;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator{folder, ignored}) {
    const std::string name = file.path().filename();
    RollEntry entry;
    const char* end = std::from_chars(name.data(), name.data() + name.size(), entry.rank).ptr;
    if (end == name.data() || *end != '@') continue;
    entry.machine = end + 1;
    const std::string text = read_if_present(file.path()).value_or("");
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with(joined)) entry.host = line.substr(joined.size());
      const auto word = std::ranges::find(words, line, trim);
      if (word != words.end())
        entry.last_word = std::max(entry.last_word, static_cast<LastWord>(word - words.begin()));
    }
    roll.push_back(std::move(entry));
  }
  std::ranges::sort(roll, {}, &RollEntry::rank);
  return roll;
}

}  // namespace shakedown::run
