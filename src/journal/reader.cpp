#include "journal/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>
#include <unordered_map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "journal/checkpoints.hpp"
#include "journal/launch_records.hpp"
#include "journal/result_parser.hpp"
#include "model/fabric.hpp"
#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

constexpr Bytes longest_line = 64 * MiB;
constexpr Bytes batch_size = MiB;
constexpr unsigned most_threads = 4;

void require(bool condition) {
  if (!condition) throw std::out_of_range{"the record does not fit those before it"};
}

std::size_t to_index(const Json& number) { return decode<std::size_t>(number); }

// Like std::getline, but a file without line ends cannot fill the memory.
bool read_line(std::istream& in, std::string& line, const std::string& name) {
  std::array<char, 16 * KiB> block;
  line.clear();
  while (true) {
    in.getline(block.data(), block.size());
    const auto count = static_cast<std::size_t>(in.gcount());
    line.append(block.data(), in.good() ? count - 1 : count);
    if (in.good()) return true;
    if (in.eof() || in.bad()) return !line.empty();
    if (line.size() > longest_line) {
      throw UsageError{fmt::format("{} has a line longer than {}", name, format_size(longest_line)),
                       "check that it is a journal"};
    }
    in.clear();
  }
}

RunInfo read_header(const std::string& line, const std::string& name) {
  int version = 0;
  try {
    const Json header = parse_json(line, name);
    if (header.at("type") == "run") version = decode<int>(header.at("version"));
    if (version == format_version) return decode<RunInfo>(header);
  } catch (const std::exception&) {
    version = 0;
  }
  if (version > format_version) {
    throw UsageError{
        fmt::format("{} is of version {}, and this Shakedown reads up to {}", name, version, format_version),
        "use a newer Shakedown"};
  }
  throw UsageError{name + " does not start as a Shakedown journal",
                   "name the directory that `run --out` or `import --out` wrote"};
}

// Equal tests become one object again, as the planner made them. Retests find their partners by that.
using KnownTests = std::unordered_map<std::string, std::shared_ptr<const Test>>;

void add_plan(Run& run, std::size_t& steps, KnownTests& known, const Json& record) {
  require(record.at("first") == run.tasks.size());
  std::vector<std::shared_ptr<const Test>> tests;
  for (const Json& test : record.at("tests")) {
    std::shared_ptr<const Test>& shared = known[dump(test)];
    if (!shared) shared = std::make_shared<const Test>(decode<Test>(test));
    tests.push_back(shared);
  }
  const std::size_t number = steps > 0 && record.value("continues", false) ? steps - 1 : steps;
  Step step;
  for (const Json& entry : record.at("tasks")) {
    Task& task = step.emplace_back(Task{.test = tests.at(to_index(entry.at(0))), .step = number});
    for (std::size_t at = 1; at < entry.size(); ++at) {
      task.hosts.push_back(to_index(entry[at]));
      require(task.hosts.back() < run.inventory.hosts.size());
    }
    require(!task.hosts.empty());
  }
  for (const Json& pair : record.value("retests", Json::array())) {
    const std::size_t original = to_index(pair.at(1));
    require(original < run.tasks.size());
    step.at(to_index(pair.at(0)) - run.tasks.size()).retest_of = original;
  }
  run.tasks.insert(run.tasks.end(), std::make_move_iterator(step.begin()),
                   std::make_move_iterator(step.end()));
  run.results.resize(run.tasks.size(), {.reason = not_reached});
  steps = number + 1;
}

void add_result(Run& run, const Json& record) {
  auto result = decode<Result>(record);
  for (const Suspect& suspect : result.suspects) require(suspect.host < run.inventory.hosts.size());
  for (const float sample : result.samples_s) require(std::isfinite(sample));
  for (const float value : result.role_values) require(std::isfinite(value));
  require(record.contains("status"));
  result.is_checkpoint = record.value("checkpoint", false);
  run.results.at(to_index(record.at("task"))) = std::move(result);
}

void add_note(History& history, const Json& record) {
  Run& run = history.run;
  auto note = decode<Finding>(record);
  for (const auto& host : {note.host, note.peer}) require(!host || *host < run.inventory.hosts.size());
  for (const std::size_t task : note.results) require(task < run.tasks.size());
  if (record.value("until_resumed", false)) {
    history.add_interruption(std::move(note));
  } else {
    run.notes.push_back(std::move(note));
  }
}

// Records of other types are from a later release, and are passed over.
void add_record(History& history, KnownTests& known, PendingChanges& changes, const Json& record,
                std::size_t line) {
  Run& run = history.run;
  history.elapsed = Seconds{record.value("at_s", history.elapsed.count())};
  const auto& type = record.at("type").get_ref<const std::string&>();
  if (type == "result") {
    add_result(run, record);
    changes.drop(to_index(record.at("task")));
  } else if (type == "checkpoint") {
    changes.add(run, record, dump(record), line);
  } else if (type == "plan") {
    add_plan(run, history.steps, known, record);
  } else if (type == "start") {
    const std::size_t first = to_index(record.at("first"));
    const std::size_t count = to_index(record.at("count"));
    for (std::size_t done = 0; done < count; ++done) {
      if (Result& result = run.results.at(first + done); !result.is_checkpoint) result.reason = in_flight;
    }
  } else if (type == "host") {
    run.inventory.hosts.push_back(decode<Host>(record));
  } else if (type == "rank") {
    auto rank = decode<Rank>(record);
    require(rank.host < run.inventory.hosts.size());
    run.inventory.ranks.push_back(std::move(rank));
  } else if (type == "fabric") {
    auto fabric = std::make_shared<const Fabric>(decode<Fabric>(record));
    require(is_consistent(*fabric, run.inventory.hosts.size()));
    run.inventory.fabric = std::move(fabric);
  } else if (type == "note") {
    add_note(history, record);
  } else if (type == "xid") {
    auto xid = decode<Xid>(record);
    require(xid.host < run.inventory.hosts.size() && (!xid.task || *xid.task < run.tasks.size()));
    run.xids.push_back(std::move(xid));
  } else if (type == "xid_watch") {
    auto watch = decode<XidWatch>(record);
    require(watch.host < run.inventory.hosts.size());
    run.xid_watches.push_back(std::move(watch));
  } else if (type == "end") {
    run.took = Seconds{record.at("took_s").get<double>()};
  } else {
    add_launch_record(history, type, record);
  }
}

struct Line {
  std::string text;
  std::optional<ResultRecord> parsed;
};

// The next lines, with the ordinary results among them being parsed on another thread. Invalid at the end.
std::future<std::vector<Line>> start_batch(std::istream& in, const std::string& name, ResultParser& parser) {
  std::vector<Line> batch;
  std::string text;
  for (Bytes size = 0; size < batch_size && read_line(in, text, name); size += sizeof(Line) + text.size())
    batch.push_back({text});
  if (batch.empty()) return {};
  return std::async([&parser, batch = std::move(batch)]() mutable {
    for (Line& line : batch) line.parsed = parser.parse(line.text);
    return std::move(batch);
  });
}

// Calls `take` with each line, in order.
void for_each_line(std::istream& in, const std::string& name, const std::function<void(Line&)>& take) {
  // One batch more than there are cores, since this thread mostly waits.
  const std::size_t lanes = std::min(std::thread::hardware_concurrency(), most_threads) + 1;
  std::vector<std::unique_ptr<ResultParser>> parsers(lanes);
  std::ranges::generate(parsers, fastest_result_parser);
  std::vector<std::future<std::vector<Line>>> batches;
  batches.reserve(lanes);
  for (const auto& parser : parsers) batches.push_back(start_batch(in, name, *parser));
  for (std::size_t lane = 0; batches[lane].valid(); lane = (lane + 1) % lanes) {
    std::vector<Line> batch = batches[lane].get();
    batches[lane] = start_batch(in, name, *parsers[lane]);
    for (Line& line : batch) take(line);
  }
}

History read_history(std::istream& lines, const std::string& name, std::size_t most_lines) {
  std::string header;
  read_line(lines, header, name);
  History history;
  Run& run = history.run;
  run.info = read_header(header, name);
  KnownTests known;
  PendingChanges changes;
  std::size_t number = 1;
  std::vector<std::string> damaged;
  for_each_line(lines, name, [&](Line& line) {
    if (++number > most_lines) return;
    try {
      if (line.parsed) {
        run.results.at(line.parsed->task) = std::move(line.parsed->result);
        changes.drop(line.parsed->task);
      } else if (!trim(line.text).empty() && !changes.add_line(history, line.text, number)) {
        add_record(history, known, changes, parse_json(line.text, name), number);
      }
    } catch (const std::exception&) {
      damaged.push_back(std::to_string(number));
    }
  });
  for (const std::size_t line : changes.apply_to(run)) damaged.push_back(std::to_string(line));
  if (!damaged.empty()) {
    // A lost line may have held a failure.
    run.took.reset();
    history.is_damaged = true;
    run.notes.push_back({.message = "the journal is cut short or damaged at line " + join_some(damaged) +
                                    "; the other lines were read",
                         .fix = "run again for a complete result"});
  }
  return history;
}

std::ifstream open_journal(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  std::error_code error;
  if (!file || !std::filesystem::is_regular_file(path, error)) {
    throw UsageError{"cannot read " + printable(path.string()),
                     "name the directory that `run --out` or `import --out` wrote"};
  }
  return file;
}

bool has_type(const std::string& line, std::string_view type) {
  constexpr std::string_view start = R"({"type":")";
  return line.starts_with(start) && line.compare(start.size(), type.size() + 1, std::string{type} + '"') == 0;
}

}  // namespace

Run read(std::istream& lines, const std::string& name) {
  History history = read_history(lines, name, SIZE_MAX);
  history.note_losses();
  return std::move(history.run);
}

Run read(const std::filesystem::path& directory) {
  std::ifstream file = open_journal(directory / file_name);
  return read(file, printable((directory / file_name).string()));
}

History read_to_resume(const std::filesystem::path& directory, Bytes& length) {
  const std::string name = printable((directory / file_name).string());
  std::ifstream file = open_journal(directory / file_name);
  std::size_t whole_lines = 0;
  bool awaits_ready = false;
  Bytes offset = 0;
  std::string line;
  // A line without its end stops the stream, so that it is not good().
  for (std::size_t number = 1; read_line(file, line, name) && file.good(); ++number) {
    offset += line.size() + 1;
    awaits_ready = (awaits_ready && !has_type(line, "ready") && !has_type(line, "end")) ||
                   has_type(line, "host") || has_type(line, "launch") || has_type(line, "plan");
    if (awaits_ready) continue;
    whole_lines = number;
    length = offset;
  }
  file = open_journal(directory / file_name);
  History history = read_history(file, name, whole_lines);
  history.is_damaged |= whole_lines == 0;
  return history;
}

bool is_being_written(const std::filesystem::path& directory) {
  const int file = open((directory / file_name).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool locked = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(file);
  return locked;
}

}  // namespace shakedown::journal
