#include "journal/writer.hpp"

#include <fcntl.h>
#include <fmt/compile.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

namespace fs = std::filesystem;

// A larger step goes on in further records, so that no line is too long to read.
constexpr std::size_t most_tasks_in_record = 16384;

// The type comes first, so that people and scripts can tell records apart by their start.
std::string record_of(std::string_view type, const Json& body) {
  const std::string text = dump(body);
  return fmt::format(R"({{"type":"{}"{}{})", type, body.empty() ? "" : ",", std::string_view{text}.substr(1));
}

std::string result_record(std::size_t task, const Test& test, const Result& result) {
  Json body = encode(result);
  body["task"] = task;
  body["name"] = test.name;
  return record_of("result", body);
}

bool is_plain(const Result& result) {
  const auto is_finite = [](double number) { return std::isfinite(number); };
  return result.status == Status::measured && !result.fault && !result.reduced && !result.is_checkpoint &&
         result.reason.empty() && result.suspects.empty() && is_finite(result.value) &&
         std::ranges::all_of(result.samples_s, is_finite) &&
         std::ranges::all_of(result.role_values, is_finite);
}

// The same record without a JSON tree, which for a million results would take most of a sign-off's time.
void add_plain_record(std::string& out, std::size_t task, const Test& test, const Result& result) {
  const auto to = std::back_inserter(out);
  fmt::format_to(to, FMT_COMPILE(R"({{"type":"result","task":{},"name":{},"status":"measured","value":{})"),
                 task, json_string(test.name), result.value);
  for (const auto& [key, numbers] :
       {std::pair{"samples_s", &result.samples_s}, {"role_values", &result.role_values}}) {
    if (numbers->empty()) continue;
    fmt::format_to(to, FMT_COMPILE(R"(,"{}":[)"), key);
    for (const float number : *numbers) fmt::format_to(to, FMT_COMPILE("{},"), number);
    out.back() = ']';
  }
  if (!result.details.empty()) out.append(R"(,"details":)").append(result.details.text());
  out += '}';
}

}  // namespace

Journal::Journal(const fs::path& directory, RunInfo info) : directory_{directory} {
  const std::string name = printable(directory.string());
  const auto taken = [&] {
    return UsageError{name + " already holds a run", "choose a new directory with --out"};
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

Journal::~Journal() {
  if (file_ >= 0) close(file_);
}

void Journal::append(std::string line) {
  // After a failed write the file ends mid-line, and anything more would join that line.
  if (broken_) return;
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
  for (const Task& task : step) run_.tasks.emplace_back(task).step = steps_;
  ++steps_;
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

void Journal::start(std::size_t first_task, std::size_t count) {
  for (std::size_t task = first_task; task < first_task + count; ++task)
    run_.results.at(task).reason = in_flight;
  append(record_of("start", {{"first", first_task}, {"count", count}}));
}

void Journal::record(std::size_t task, Result result) {
  run_.results.at(task) = std::move(result);
  append(result_record(task, *run_.tasks[task].test, run_.results[task]));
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
    if (is_plain(run_.results[task])) {
      add_plain_record(lines, task, *tasks[task].test, run_.results[task]);
    } else {
      lines += result_record(task, *tasks[task].test, run_.results[task]);
    }
    if (lines.size() < MiB && task + 1 < tasks.size()) {
      lines += '\n';
    } else {
      append(std::exchange(lines, {}));
    }
  }
  for (Finding& finding : whole.notes) note(std::move(finding));
  if (whole.took) finish(*whole.took);
}

void Journal::note(Finding finding) {
  run_.notes.push_back(std::move(finding));
  append(record_of("note", encode(run_.notes.back())));
}

void Journal::finish(Seconds took) {
  if (broken_) return;
  append(record_of("end", {{"took_s", took.count()}}));
  sync();
  run_.took = took;
}

void Journal::mark_abort() {
  try {
    append(record_of("abort", Json::object()));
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
