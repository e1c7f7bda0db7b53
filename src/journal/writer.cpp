#include "journal/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "journal/checkpoints.hpp"
#include "journal/launch_records.hpp"
#include "journal/reader.hpp"
#include "journal/records.hpp"
#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

namespace fs = std::filesystem;

// A larger step goes on in further records, so that no line is too long to read.
constexpr std::size_t most_tasks_in_record = 16384;

// `report` takes the lock for a moment, to see whether anyone holds it.
bool claim(int file) {
  for (int tries = 0; tries < 20; ++tries) {
    if (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    usleep(10'000);
  }
  return false;
}

}  // namespace

Journal::Journal(const fs::path& directory, RunInfo info) : directory_{directory} {
  const std::string name = printable(directory.string());
  const auto taken = [&] {
    return UsageError{name + " already holds a run",
                      "choose a new directory with --out, or go on with that run by --resume"};
  };
  const auto unwritable = [&](const std::string& cause) {
    return UsageError{fmt::format("cannot write to {}: {}", name, cause),
                      "choose a writable directory with --out"};
  };
  std::error_code error;
  made_directory_ = fs::create_directories(directory, error);
  if (error) throw unwritable(error.message());
  if (fs::exists(directory / "report.json", error) || fs::exists(directory / "report.html", error))
    throw taken();
  file_ = open((directory / file_name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  if (file_ < 0) throw errno == EEXIST ? taken() : unwritable(std::strerror(errno));
  flock(file_, LOCK_EX | LOCK_NB);

  run_.info = std::move(info);
  Json header = encode(run_.info);
  header["version"] = format_version;
  try {
    append(record_of("run", header));
  } catch (const Error&) {
    const std::string cause = std::strerror(errno);
    discard();
    throw unwritable(cause);
  }
}

Journal::Journal(const fs::path& directory) : directory_{directory} {
  const std::string name = printable(directory.string());
  file_ = open((directory / file_name).c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
  if (file_ < 0) {
    throw UsageError{fmt::format("cannot open the journal in {}: {}", name, std::strerror(errno)),
                     "name the directory that `run --out` wrote, on a file system that every host shares"};
  }
  try {
    if (!claim(file_))
      throw UsageError{"the run in " + name + " is still alive", "wait for its job to end, or stop it"};
    history_ = read_to_resume(directory, whole_length_.emplace());
  } catch (...) {
    close(file_);
    throw;
  }
  earlier_launches_ = history_.elapsed;
}

const Run& Journal::final_run() {
  history_.note_losses();
  return run_;
}

Seconds Journal::elapsed() const { return earlier_launches_ + (std::chrono::steady_clock::now() - opened_); }

bool Journal::is_superseded() const {
  struct stat own {};
  struct stat named {};
  return stat((directory_ / file_name).c_str(), &named) == 0 &&
         (fstat(file_, &own) != 0 || own.st_ino != named.st_ino);
}

void take_over(const fs::path& directory) {
  const fs::path copy = directory / ".journal.copy";
  fs::copy_file(directory / file_name, copy, fs::copy_options::overwrite_existing);
  fs::rename(copy, directory / file_name);
}

Journal::~Journal() {
  if (file_ >= 0) close(file_);
}

void Journal::append(std::string line) {
  // After a failed write the file ends mid-line, and anything more would join that line.
  if (broken_) return;
  if (const auto length = std::exchange(whole_length_, std::nullopt)) {
    if (ftruncate(file_, static_cast<off_t>(*length)) != 0) fail();
  }
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(file_, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

void Journal::fail() {
  broken_ = true;
  throw Error{
      fmt::format("cannot write {}: {}", printable((directory_ / file_name).string()), std::strerror(errno)),
      "free some space, or choose another directory with --out"};
}

void Journal::sync() {
  if (!broken_ && fdatasync(file_) != 0 && errno != EINVAL) fail();
}

void Journal::set_inventory(Inventory inventory) {
  run_.inventory = std::move(inventory);
  for (const Host& host : run_.inventory.hosts) append(record_of("host", encode(host)));
  for (const Rank& rank : run_.inventory.ranks) append(record_of("rank", encode(rank)));
  if (run_.inventory.fabric) append(record_of("fabric", encode(*run_.inventory.fabric)));
}

std::size_t Journal::plan(const Step& step) {
  const std::size_t first = run_.tasks.size();
  for (const Task& task : step) run_.tasks.emplace_back(task).step = history_.steps;
  ++history_.steps;
  const std::size_t end = run_.tasks.size();
  run_.results.resize(end, {.reason = not_reached});
  for (std::size_t from = first; from == first || from < end; from += most_tasks_in_record)
    append_plan(from, std::min(from + most_tasks_in_record, end), from != first);
  return first;
}

void Journal::append_plan(std::size_t first, std::size_t end, bool continues) {
  Json body{{"first", first}, {"tests", Json::array()}, {"tasks", Json::array()}};
  if (continues) body["continues"] = true;
  std::map<const Test*, std::size_t> test_numbers;
  for (std::size_t index = first; index < end; ++index) {
    const Task& task = run_.tasks[index];
    const auto [number, is_new] = test_numbers.try_emplace(task.test.get(), test_numbers.size());
    if (is_new) body["tests"].push_back(encode(*task.test));
    Json entry = task.hosts;
    entry.insert(entry.begin(), number->second);
    body["tasks"].push_back(std::move(entry));
    if (task.retest_of) body["retests"].push_back({index, *task.retest_of});
  }
  append(record_of("plan", body));
}

void Journal::mark_ready(int retest_passes) {
  history_.become_ready(retest_passes);
  append(record_of("ready", {{"retest_passes", retest_passes}}));
}

void Journal::resume(Resumption resumption, const std::vector<Rejoining>& hosts) {
  resumption.after = earlier_launches_;
  run_.resumptions.push_back(std::move(resumption));
  append(record_of("launch", body_of(run_.resumptions.back())));
  for (const Rejoining& host : hosts) {
    history_.rejoinings[host.host] = host;
    append(record_of("rejoin", body_of(host)));
  }
}

// One record for each unbroken range of tasks. Only a resumed step has several.
void Journal::start(const std::vector<std::size_t>& tasks) {
  for (std::size_t from = 0, to = 0; from < tasks.size(); from = to) {
    for (; to < tasks.size() && tasks[to] - tasks[from] == to - from; ++to) {
      if (Result& result = run_.results.at(tasks[to]); !result.is_checkpoint) result.reason = in_flight;
    }
    append(record_of("start", {{"first", tasks[from]}, {"count", to - from}, {"at_s", elapsed().count()}}));
  }
}

void Journal::record(std::size_t task, Result result) {
  if (watcher_) watcher_(run_, task, result);
  write_result(task, std::move(result));
}

void Journal::offer(std::size_t task, Result checkpoint) {
  if (watcher_ && watcher_(run_, task, checkpoint)) write_result(task, std::move(checkpoint));
}

void Journal::write_result(std::size_t task, Result result) {
  const Result earlier = std::exchange(run_.results.at(task), std::move(result));
  std::optional<std::string> change = change_record(task, earlier, run_.results[task], elapsed());
  append(change ? std::move(*change)
                : result_record(task, *run_.tasks[task].test, run_.results[task], elapsed()));
}

void Journal::store(Run whole) {
  set_inventory(std::move(whole.inventory));
  run_.tasks = std::move(whole.tasks);
  run_.results = std::move(whole.results);
  run_.lost_hosts = std::move(whole.lost_hosts);
  const std::vector<Task>& tasks = run_.tasks;
  for (std::size_t first = 0, end = 0; first < tasks.size(); first = end) {
    while (end < tasks.size() && end - first < most_tasks_in_record && tasks[end].step == tasks[first].step)
      ++end;
    append_plan(first, end, first > 0 && tasks[first - 1].step == tasks[first].step);
  }
  std::string lines;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    add_result_record(lines, task, *tasks[task].test, run_.results[task]);
    if (lines.size() < MiB && task + 1 < tasks.size()) {
      lines += '\n';
    } else {
      append(std::exchange(lines, {}));
    }
  }
  for (Finding& finding : whole.notes) note(std::move(finding));
  for (XidWatch& watch : whole.xid_watches) record(std::move(watch));
  for (Xid& xid : whole.xids) record(std::move(xid));
  if (whole.took) finish(*whole.took);
}

void Journal::note(Finding finding) {
  run_.notes.push_back(std::move(finding));
  append(record_of("note", encode(run_.notes.back())));
}

void Journal::record(Xid xid) {
  run_.xids.push_back(std::move(xid));
  append(record_of("xid", encode(run_.xids.back())));
}

void Journal::record(XidWatch watch) {
  run_.xid_watches.push_back(std::move(watch));
  append(record_of("xid_watch", encode(run_.xid_watches.back())));
}

void Journal::interrupt(Finding note) {
  Json body = encode(note);
  body["until_resumed"] = true;
  history_.add_interruption(std::move(note));
  append(record_of("note", body));
}

void Journal::lose(Loss loss) {
  if (history_.is_lost(loss.host)) return;
  const Json body = body_of(loss);
  history_.add_loss(std::move(loss));
  append(record_of("lost", body));
  sync();
}

void Journal::finish(Seconds took) {
  if (broken_) return;
  append(record_of("end", {{"took_s", took.count()}}));
  sync();
  run_.took = took;
}

void Journal::mark_abort(bool printed_summary) {
  try {
    append(record_of("abort", {{"at_s", elapsed().count()}, {"printed_summary", printed_summary}}));
  } catch (const Error&) {
    return;  // The job must end all the same.
  }
}

void Journal::discard() {
  close(std::exchange(file_, -1));
  std::error_code ignored;
  for (const char* name : {file_name, "report.json", "report.html"}) fs::remove(directory_ / name, ignored);
  if (made_directory_) fs::remove(directory_, ignored);
}

}  // namespace shakedown::journal
