#include <fmt/core.h>

#include <cctype>

#include "import/importers.hpp"
#include "import/sweeps.hpp"

namespace shakedown::logs {
namespace {

// "bibw" for "# OSU MPI-CUDA Bi-Directional Bandwidth Test v7.5.2". Empty for the tests of more than two
// ranks, whose logs do not say how many took part.
std::string_view program_of(std::string_view title) {
  const Words words = words_of(title.substr(0, 128));
  if (words.size() < 5 || words[1] != "OSU" || !words[2].starts_with("MPI")) return "";
  if (words[3] == "Bi-Directional" && words[4] == "Bandwidth") return "bibw";
  if (words[4] != "Test") return "";
  return words[3] == "Bandwidth" ? "bw" : words[3] == "Latency" ? "latency" : "";
}

// The buffers are "HH" unless the log says otherwise.
Test describe(std::string_view program, std::string_view buffers, std::size_t hosts) {
  const bool is_latency = program == "latency";
  const bool on_host = buffers == "HH";
  return {.suite = "osu",
          .name = on_host ? fmt::format("osu_{}", program) : fmt::format("osu_{}_{}", program, buffers),
          .unit = is_latency ? "us" : "MB/s",
          .lower_is_better = is_latency,
          .metric = fmt::format("osu/{}/{}/{}", program, buffers, hosts == 2 ? "2hosts" : "unplaced"),
          .resource = Resource::network,
          // Without two names, the ranks may have shared a host.
          .tolerance = is_latency || hosts != 2 ? Tolerance::advisory : Tolerance::link};
}

bool reports_a_crash(std::string_view text) {
  return contains(text, "exited on signal") || contains(text, "Transport retry count exceeded") ||
         contains(text, "RETRY EXCEEDED ERROR");
}

bool reports_an_early_end(std::string_view text) {
  return contains(text, " CANCELLED AT ") || contains(text, "MPI_ABORT") || contains(text, "srun: error: ");
}

void read_line(const Transcript& transcript, const Line& line, SizeSweep& sweep) {
  const Words words = words_of(std::string_view{line.text}.substr(0, 512));
  const auto size = words.empty() ? std::nullopt : to_count(words[0]);
  const bool has_fault = sweep.trouble && sweep.trouble->fault;
  if (size && words.size() <= 8 &&
      (words.size() == 1 || std::isalpha(static_cast<unsigned char>(words[1][0])) == 0 ||
       words.size() == 2)) {
    sweep.rows.push_back({line.number, *size, words.size() > 1 ? to_figure(words[1]) : std::nullopt});
    if (std::ranges::count(words, "Fail") > 0)
      sweep.trouble = transcript.failed(line.number, Kind::corrupt, "the data failed OSU's validation");
  } else if (contains(line.text, "DATA VALIDATION ERROR")) {
    sweep.trouble = transcript.failed(line.number, Kind::corrupt, line.text);
  } else if (!has_fault && reports_a_crash(line.text)) {
    sweep.trouble = transcript.failed(line.number, Kind::crash, line.text);
  } else if (!sweep.trouble && reports_an_early_end(line.text)) {
    sweep.trouble = transcript.not_run(line.number, line.text);
  }
}

}  // namespace

bool is_osu_output(std::string_view line) { return line.starts_with("# OSU "); }

void read_osu(const Transcript& transcript, Log& log) {
  if (std::ranges::none_of(transcript.lines, is_osu_output, &Line::text)) return;
  std::vector<std::string> hosts = default_hosts_of(transcript);
  std::optional<SizeSweep> sweep;
  std::string_view program;
  std::optional<std::size_t> waiting;  // The line that named a pair whose test has not started.
  const auto finish = [&] {
    if (sweep) add_sweep(transcript, std::move(*sweep), log);
    sweep.reset();
  };
  const auto note_silent_pair = [&] {
    if (waiting)
      add_sweep(transcript, {.test = {.suite = "osu", .name = "osu"}, .hosts = hosts, .line = *waiting}, log);
  };
  for (const Line& line : transcript.lines) {
    if (is_osu_output(line.text)) {
      finish();
      waiting.reset();
      program = program_of(line.text);
      if (!program.empty())
        sweep = {.test = describe(program, "HH", hosts.size()),
                 .hosts = hosts,
                 .line = line.number,
                 .prints_no_end = true};
    } else if (auto pair = pair_named_on(line.text); !pair.empty()) {
      if (sweep && sweep->rows.empty() && sweep->hosts == pair) continue;
      finish();
      if (pair != hosts) note_silent_pair();
      if (pair != hosts || waiting) waiting = line.number;
      hosts = std::move(pair);
    } else if (sweep && line.text.starts_with("# Send Buffer on ")) {
      std::string buffers;
      for (const std::string_view word : words_of(std::string_view{line.text}.substr(0, 128))) {
        if (word.starts_with('(') && word.ends_with(')')) buffers += word.substr(1, word.size() - 2);
      }
      sweep->test = describe(program, buffers, hosts.size());
    } else if (is_nccl_tests_output(line.text) || is_perftest_output(line.text) ||
               is_nvbandwidth_text(line.text)) {
      finish();
      waiting.reset();
    } else if (sweep) {
      read_line(transcript, line, *sweep);
    }
  }
  finish();
  note_silent_pair();
}

}  // namespace shakedown::logs
