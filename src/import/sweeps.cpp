#include "import/sweeps.hpp"

#include <fmt/core.h>

#include <cctype>
#include <map>

namespace shakedown::logs {
namespace {

std::vector<std::string> as_pair(std::string_view first, std::string_view second) {
  const auto is_name = [](std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
    });
  };
  // mpirun's lists may give each host's slots.
  first = first.substr(0, first.find(':'));
  second = second.substr(0, second.find(':'));
  if (!is_name(first) || !is_name(second)) return {};
  if (first == second) return {to_name(first)};
  return {to_name(first), to_name(second)};
}

}  // namespace

std::vector<std::string> pair_named_on(std::string_view line) {
  const Words words = words_of(line.substr(0, 4 * KiB));
  const bool is_a_launch = contains(line, "osu_");
  std::string_view server;
  std::string_view client;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    const std::string_view next = at + 1 < words.size() ? words[at + 1] : "";
    if (word == "<->" && at > 0) return as_pair(words[at - 1], next);
    if (word.starts_with("server=")) server = *after(word, "=");
    if (word.starts_with("client=")) client = *after(word, "=");
    const std::string_view flag = word.substr(0, word.find('='));
    constexpr std::string_view host_flags[] = {"-H", "-host", "--host", "-hosts", "-w", "--nodelist"};
    if (!is_a_launch || std::ranges::count(host_flags, flag) == 0) continue;
    const Words hosts = split(after(word, "=").value_or(next), ',');
    if (hosts.size() == 2) return as_pair(hosts[0], hosts[1]);
  }
  return as_pair(server, client);
}

std::vector<std::string> default_hosts_of(const Transcript& transcript) {
  const std::string_view name = std::string_view{transcript.host}.substr(transcript.host.rfind('/') + 1);
  const auto pair = as_pair(name.substr(0, name.find("--")), after(name, "--").value_or(""));
  return pair.empty() ? std::vector{transcript.host} : pair;
}

void add_sweep(const Transcript& transcript, SizeSweep sweep, Log& log) {
  if (sweep.rows.empty() && !sweep.trouble)
    sweep.trouble = transcript.not_run(sweep.line, "the test printed no figure");
  if (!sweep.rows.empty()) {
    const auto [smallest, largest] = std::ranges::minmax(sweep.rows, {}, &SizeSweep::Row::size);
    const Bytes judged = sweep.test.lower_is_better ? smallest.size : largest.size;
    for (const SizeSweep::Row& row : sweep.rows) {
      Entry entry{.test = sweep.test,
                  .hosts = sweep.hosts,
                  .result = row.value
                                ? transcript.measured(row.line, *row.value)
                                : transcript.not_run(row.line, "the figure is missing or could not be read"),
                  .below_top_of_sweep = row.size != judged || sweep.trouble.has_value(),
                  .may_be_cut_short = sweep.prints_no_end && !sweep.trouble && &row == &sweep.rows.back()};
      entry.test.name += "_" + format_size(row.size);
      entry.test.bytes = row.size;
      entry.test.cell = {sweep.test.lower_is_better  ? "Latency"
                         : sweep.test.unit == "Gb/s" ? "Bandwidth in bits"
                                                     : "Bandwidth",
                         format_size(row.size), sweep.test.name};
      transcript.add(log, std::move(entry));
    }
  }
  if (sweep.trouble)
    transcript.add(log, {.test = sweep.test, .hosts = sweep.hosts, .result = *sweep.trouble});
}

void mark_short_sweeps(std::vector<Log>& logs) {
  std::map<std::string, std::vector<Entry*>> ends;
  for (Log& log : logs) {
    for (Entry& entry : log.entries) {
      if (entry.may_be_cut_short) ends[entry.test.metric].push_back(&entry);
    }
  }
  for (auto& [metric, entries] : ends) {
    std::ranges::sort(entries, {}, [](const Entry* entry) { return entry->test.bytes; });
    const Bytes usual = entries[entries.size() / 2]->test.bytes;
    for (Entry* entry : entries) {
      if (entry->test.bytes >= usual) break;
      entry->below_top_of_sweep = true;
      entry->result.status = Status::not_run;
      entry->result.reason = fmt::format("the sweep stops at {}, and most go on to {}",
                                         format_size(entry->test.bytes), format_size(usual));
    }
  }
}

}  // namespace shakedown::logs
