#include <fmt/core.h>

#include <map>
#include <tuple>
#include <utility>

#include "import/importers.hpp"
#include "import/sweeps.hpp"

namespace shakedown::logs {
namespace {

// One run of ib_write_bw or its like. A client and its server may print into one file at once.
struct Perftest {
  std::string program;  // "write_bw", "write_bibw" or "send_lat".
  std::string device;
  std::string queue_pairs;
  bool on_gpu = false;
  std::string local_address;
  std::string remote_address;
  std::size_t column = 0;  // Of the figure; 0 before the heading.
  bool is_closed = false;  // By the rule under the last row.
  std::string_view last_row;
  SizeSweep sweep;

  bool is_loopback() const {
    return local_address == remote_address && !local_address.empty() && local_address != "0000";
  }
};

// From "RDMA_Write Bidirectional BW Test" or "Send Latency Test".
std::string program_of(std::string_view title) {
  const Words words = words_of(title);
  const std::string verb = lower_case(after(words[0], "RDMA_").value_or(words[0]));
  return verb + (contains(title, "Latency") ? "_lat" : contains(title, "Bidirectional") ? "_bibw" : "_bw");
}

std::string setting_on(std::string_view line, std::string_view name) {
  const Words words = words_of(after(line, name).value_or("").substr(0, 128));
  return words.size() > 1 && words[0] == ":" ? std::string{words[1]} : "";
}

// "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]"
void read_heading(std::string_view line, Perftest& run) {
  Words names = words_of(line.substr(0, 512));
  std::erase(names, "BW");
  for (const std::string_view wanted : {"t_avg[", "average[", "t_typical["}) {
    const auto found =
        std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(wanted); });
    if (found == names.end()) continue;
    run.column = static_cast<std::size_t>(found - names.begin());
    // Its MB has always been 2^20 bytes, and newer versions say so.
    run.sweep.test.unit = contains(*found, "usec") ? "us" : contains(*found, "Gb") ? "Gb/s" : "MiB/s";
    return;
  }
}

void read_line(const Transcript& transcript, const Line& line, Perftest& run) {
  const std::string_view text = line.text;
  const Words words = words_of(text.substr(0, 512));
  const auto size = words.size() > 1 && to_count(words[1]) ? to_count(words[0]) : std::nullopt;
  if (size && run.column > 0) {
    // The server repeats the client's last row.
    if (std::exchange(run.last_row, text) == text) return;
    run.sweep.rows.push_back(
        {line.number, *size, run.column < words.size() ? to_figure(words[run.column]) : std::nullopt});
    run.is_closed = false;
  } else if (text.starts_with("-----")) {
    run.is_closed = !run.sweep.rows.empty();
  } else if (text.starts_with("#bytes")) {
    read_heading(text, run);
  } else if (text.starts_with("local address:") || text.starts_with("remote address:")) {
    (text.starts_with('l') ? run.local_address : run.remote_address) = word_after(words, "LID").value_or("");
  } else if (contains(text, "Completion with error")) {
    run.sweep.trouble = transcript.failed(line.number, Kind::crash, text);
  } else if (!run.sweep.trouble && !run.is_closed &&
             (contains(text, "Couldn't") || contains(text, "Failed to") || contains(text, "Unable to"))) {
    run.sweep.trouble = transcript.not_run(line.number, text);
  } else if (run.column == 0) {
    if (run.device.empty()) run.device = setting_on(text, "Device");
    if (run.queue_pairs.empty()) run.queue_pairs = setting_on(text, "Number of qps");
  }
}

// The log does not give the link's rate, so only the same device of other hosts is a peer.
void describe(Perftest& run) {
  Test& test = run.sweep.test;
  const bool is_placed = run.sweep.hosts.size() == 2 || run.is_loopback();
  const std::string memory = run.on_gpu ? "gpu" : "host";
  test.suite = "perftest";
  test.name =
      fmt::format("{}_{}_{}{}", run.program, memory, run.device, run.is_loopback() ? "_loopback" : "");
  test.lower_is_better = run.program.ends_with("_lat");
  test.metric = fmt::format("perftest/{}/{}/{}/{}/{}qp/{}", run.program, memory,
                            run.is_loopback() ? "loopback"
                            : is_placed       ? "2hosts"
                                              : "unplaced",
                            run.device, run.queue_pairs, test.unit.substr(0, test.unit.find('/')));
  test.resource = Resource::network;
  // With an unknown partner, either end may be the slow one.
  test.tolerance = is_placed && !test.lower_is_better ? Tolerance::link : Tolerance::advisory;
}

// Host memory shows what the link can do, so a GPU's memory that is far slower needs no other host as a peer.
void compare_gpu_with_host(const std::vector<Perftest>& runs, const std::vector<std::size_t>& last_entries,
                           Log& log) {
  constexpr double least_share = 0.7;
  std::map<std::tuple<std::vector<std::string>, std::string, std::string, std::string, Bytes>, double>
      from_host;
  for (const bool on_gpu : {false, true}) {
    for (std::size_t at = 0; at < runs.size(); ++at) {
      const Entry& entry = log.entries[last_entries[at]];
      if (runs[at].on_gpu != on_gpu || entry.result.status != Status::measured ||
          entry.test.lower_is_better || entry.test.bytes < MiB)
        continue;
      double& reference =
          from_host[{entry.hosts, runs[at].program, runs[at].device, entry.test.unit, entry.test.bytes}];
      if (!on_gpu) reference = entry.result.value;
      if (entry.result.value >= least_share * reference) continue;
      log.remarks.push_back(
          {.kind = Kind::slow,
           .message =
               fmt::format("{} on {} reaches {:g} {} from GPU memory, and {:g} from host memory",
                           runs[at].program, runs[at].device, entry.result.value, entry.test.unit, reference),
           .fix = "check that the GPU and the adapter share a PCIe switch at both ends, and that ACS is off",
           .entry = last_entries[at]});
    }
  }
}

}  // namespace

bool is_perftest_output(std::string_view line) {
  return line.size() < 80 && (line.ends_with(" BW Test") || line.ends_with(" Latency Test")) &&
         (line.starts_with("RDMA_") || line.starts_with("Send ") || line.starts_with("Atomic "));
}

void read_perftest(const Transcript& transcript, Log& log) {
  if (std::ranges::none_of(transcript.lines, is_perftest_output, &Line::text)) return;
  std::vector<std::string> hosts = default_hosts_of(transcript);
  std::vector<Perftest> runs;
  bool is_open = false;
  bool uses_gpu = false;  // Said before the title.
  for (const Line& line : transcript.lines) {
    const std::string_view text = line.text;
    if (is_perftest_output(text)) {
      const bool is_other_end = is_open && runs.back().program == program_of(text) &&
                                runs.back().local_address.empty() && runs.back().sweep.rows.empty() &&
                                !runs.back().sweep.trouble;
      if (!is_other_end)
        runs.push_back({.program = program_of(text), .sweep = {.hosts = hosts, .line = line.number}});
      runs.back().on_gpu |= std::exchange(uses_gpu, false);
      is_open = true;
      require_within(transcript.file, runs.size(), most_results, "results");
    } else if (contains(text, "--use_cuda") || text.starts_with("Picking device No") ||
               text.starts_with("allocated GPU buffer")) {
      (is_open && runs.back().column == 0 && !runs.back().sweep.trouble ? runs.back().on_gpu : uses_gpu) =
          true;
    } else if (auto pair = pair_named_on(text); !pair.empty()) {
      hosts = std::move(pair);
    } else if (is_osu_output(text) || is_nccl_tests_output(text)) {
      is_open = false;
    } else if (is_open) {
      read_line(transcript, line, runs.back());
    }
  }
  std::vector<std::size_t> last_entries;
  for (Perftest& run : runs) {
    describe(run);
    if (!run.is_closed && !run.sweep.trouble)
      run.sweep.trouble = transcript.not_run(run.sweep.line, "the test stops short");
    add_sweep(transcript, run.sweep, log);
    last_entries.push_back(log.entries.size() - 1);
  }
  compare_gpu_with_host(runs, last_entries, log);
}

}  // namespace shakedown::logs
