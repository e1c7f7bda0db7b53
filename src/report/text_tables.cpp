#include "report/text_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "model/is_soak.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t gap = 3;
// Imported logs can make a table of any shape, with nearly every cell empty.
constexpr std::size_t most_columns = 100;

using Lines = std::vector<std::string>;

// "gpu10" sorts after "gpu9". Labels that are not parts keep the order of the plan.
void sort_parts(Lines& labels) {
  for (const char* kind : {"gpu", "numa", "nic"}) {
    if (!std::all_of(labels.begin(), labels.end(),
                     [&](const std::string& label) { return part_number(label, kind); }))
      continue;
    std::sort(labels.begin(), labels.end(), [&](const std::string& left, const std::string& right) {
      return part_number(left, kind) < part_number(right, kind);
    });
  }
}

struct Entry {
  std::vector<double> values;
  bool failed = false;
  bool missing = false;
  // A soak's figure is that of its host's slowest part, and is shown with its place.
  std::string slowest;

  std::string text() const {
    if (values.empty()) return failed ? "FAILED" : missing ? "not run" : "n/a";
    const char* mark = failed || missing ? "*" : "";
    if (slowest.empty()) return format_figure(median(values)) + mark;
    return fmt::format("{}{} on {}", format_value(std::ranges::min(values)), mark, printable(slowest));
  }
};

struct Table {
  std::string suite;
  std::string title;
  Lines rows;
  Lines columns;
  std::set<std::string> known_columns;
  std::map<std::string, std::map<std::string, Entry>> entries;  // By row, then by column.

  Entry& at(const std::string& row, const std::string& column) {
    if (!entries.contains(row)) rows.push_back(row);
    if (known_columns.insert(column).second) columns.push_back(column);
    return entries[row][column];
  }

  Lines draw() {
    if (columns.size() > most_columns)
      return {fmt::format("{} has {} columns; see --format csv", printable(title), columns.size())};
    sort_parts(rows);
    sort_parts(columns);
    Lines lines{""};
    std::transform(rows.begin(), rows.end(), std::back_inserter(lines), printable);
    even_out(lines);
    for (const std::string& column : columns) {
      Lines texts{printable(column)};
      for (const std::string& row : rows) {
        const auto& in_row = entries.at(row);
        const auto entry = in_row.find(column);
        texts.push_back(entry == in_row.end() ? "-" : entry->second.text());
      }
      const std::size_t width = widest(texts) + 2;
      for (std::size_t line = 0; line < lines.size(); ++line)
        lines[line] += padding(texts[line], width) + texts[line];
    }
    lines.insert(lines.begin(), printable(title));
    even_out(lines);
    return lines;
  }

  static std::size_t widest(const Lines& lines) {
    std::size_t width = 0;
    for (const std::string& line : lines) width = std::max(width, width_of(line));
    return width;
  }

  static void even_out(Lines& lines) {
    const std::size_t width = widest(lines);
    for (std::string& line : lines) line += padding(line, width);
  }
};

std::string slowest_part(const Host& host, const Result& result) {
  const Json gpu = result.details.parse().value("gpu", Json{});
  return gpu.is_number_integer() ? host.name + ' ' + gpu_part(gpu.get<int>()) : host.name;
}

std::deque<Table> collect(const Run& run, std::size_t host) {
  std::deque<Table> tables;
  std::map<std::pair<std::string, std::string>, Table*> table_named;
  std::unordered_map<const Test*, Entry*> entry_of;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Test& test = *task.test;
    if (task.retest_of || test.unit.empty()) continue;
    if (std::ranges::count(task.hosts, host) == 0) continue;
    Entry*& entry = entry_of[&test];
    if (entry == nullptr) {
      const Cell cell = test.cell.table.empty() ? Cell{"Results", test.name, "value"} : test.cell;
      const std::string title = fmt::format("{} ({})", cell.table, test.unit);
      Table*& table = table_named[{test.suite, title}];
      if (table == nullptr) table = &tables.emplace_back(Table{test.suite, title});
      entry = &table->at(cell.row, cell.column);
    }
    const Result& result = run.results[index];
    if (result.status == Status::measured) {
      if (is_soak(test) && (entry->values.empty() || result.value < std::ranges::min(entry->values)))
        entry->slowest = slowest_part(run.inventory.hosts[task.hosts.front()], result);
      entry->values.push_back(result.value);
    }
    entry->failed |= result.fault.has_value();
    entry->missing |= result.status == Status::not_run;
  }
  return tables;
}

}  // namespace

void write_tables(std::ostream& out, const Run& run, std::size_t host) {
  std::string suite;
  Lines band;  // Tables side by side.
  const auto flush = [&] {
    for (const std::string& line : band)
      out << "  " << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    if (!band.empty()) out << '\n';
    band.clear();
  };
  for (Table& table : collect(run, host)) {
    const Lines lines = table.draw();
    const bool fits =
        band.size() == lines.size() && width_of(band.front()) + gap + width_of(lines.front()) <= page_width;
    if (table.suite != suite || !fits) flush();
    if (table.suite != suite) out << printable(suite = table.suite) << '\n';
    const std::string spacing(band.empty() ? 0 : gap, ' ');
    band.resize(lines.size());
    for (std::size_t line = 0; line < lines.size(); ++line) band[line] += spacing + lines[line];
  }
  flush();
}

}  // namespace shakedown::report
