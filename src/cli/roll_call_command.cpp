#include <iostream>

#include "cli/commands.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "journal/reader.hpp"
#include "journal/writer.hpp"
#include "run/roll_call.hpp"

namespace shakedown::cli {
namespace {

namespace fs = std::filesystem;

run::Aftermath read_aftermath(const fs::path& roll) {
  run::Aftermath aftermath{.roll = run::read_roll(roll)};
  const std::string listed = read_if_present(roll / "listed").value_or("");
  for (const std::string_view line : split(listed, '\n')) {
    if (!line.empty()) aftermath.listed.emplace_back(line);
  }
  if (const auto answers = read_if_present(roll / "answers")) {
    aftermath.answers.emplace();
    for (const std::string_view line : split(*answers, '\n')) {
      if (const auto names = split(line, ' '); names.size() == 2)
        aftermath.answers->emplace(names[0], names[1]);
    }
  }
  return aftermath;
}

journal::History history_in(const fs::path& directory) {
  Bytes length = 0;
  return fs::exists(directory / journal::file_name) ? journal::read_to_resume(directory, length)
                                                    : journal::History{};
}

// A rank 0 that is cut off or frozen may hold the journal's lock for ever.
void record(const fs::path& directory, const std::vector<journal::Loss>& losses) {
  if (journal::is_being_written(directory)) journal::take_over(directory);
  journal::Journal journal{directory};
  for (const journal::Loss& loss : losses) journal.lose(loss);
}

}  // namespace

int roll_call_command(const std::string& directory, const std::string& roll) {
  const run::Aftermath aftermath = read_aftermath(roll);
  journal::History history = history_in(directory);
  std::vector<journal::Loss> losses = run::find_losses(aftermath, history);
  std::erase_if(losses,
                [&](const journal::Loss& loss) { return history.run.took || history.is_lost(loss.host); });
  if (!losses.empty() && fs::exists(fs::path{directory} / journal::file_name)) record(directory, losses);
  for (journal::Loss& loss : losses) history.add_loss(std::move(loss));

  for (const journal::Loss& loss : history.losses)
    std::cout << "lost " << printable(loss.host) << ' ' << printable(loss.message) << '\n';
  for (const std::string& machine : run::machines_left(aftermath, history))
    std::cout << "left " << printable(machine) << '\n';
  return 0;
}

}  // namespace shakedown::cli
