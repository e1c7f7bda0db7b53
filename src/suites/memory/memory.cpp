#include "suites/memory/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/pattern.hpp"
#include "core/platform.hpp"
#include "model/result_readings.hpp"
#include "suites/memory/streams.hpp"
#include "topology/host_buffer.hpp"
#include "topology/thread_team.hpp"

namespace shakedown::suites {
namespace memory {
namespace {

constexpr Sampling sampling{.least = 5, .precision = 0.01, .time_cap = Seconds{0.1}};
constexpr std::size_t words_per_line = 8;
constexpr double least_core_wait = 0.05;  // A smaller share is not recorded.

// The threads of one CPU node and three arrays on one memory node.
class Bench {
 public:
  Bench(const Binding& binding, int numa, Bytes array_size)
      : numa_{numa},
        count_{std::max(array_size / sizeof(std::uint64_t) / grain, std::size_t{1}) * grain},
        team_{binding},
        buffer_{3 * count_ * sizeof(std::uint64_t), numa} {}

  int numa() const { return numa_; }
  Bytes bytes() const { return buffer_.size(); }
  const std::vector<int>& page_nodes() const { return buffer_.page_nodes(); }
  std::size_t threads() const { return team_.size(); }

  // The share of the time since the last call in which some thread was kept off its core.
  double take_core_wait() {
    const double share = std::exchange(waited_, Seconds{0}) / worked_;
    worked_ = Seconds{0};
    return share;
  }

  Samples read() {
    std::atomic<std::uint64_t> expected{0};
    on_shares(3 * count_, [&](std::size_t begin, std::size_t end) {
      std::uint64_t sum = 0;
      for (std::size_t at = begin; at < end; ++at) sum += words()[at] = Pattern{}.word(at);
      expected += sum;
    });
    return sample_on_host(sampling, [&] {
      std::atomic<std::uint64_t> sum{0};
      on_shares(3 * count_, [&](std::size_t begin, std::size_t end) {
        sum += read_stream(words() + begin, end - begin);
      });
      if (sum != expected)
        throw wrong(fmt::format("the words read sum to {:#x}, not {:#x}", sum.load(), expected.load()));
    });
  }

  Samples write() {
    constexpr std::uint64_t step = Pattern{}.word(0) | 1U;
    std::uint64_t first = 0;
    Samples samples = sample_on_host(sampling, [&] {
      first = Pattern{first}.word(1);
      on_shares(3 * count_, [&](std::size_t begin, std::size_t end) {
        write_stream(words() + begin, end - begin, first + begin * step, step);
      });
    });
    verify(3 * count_, [&](std::size_t at) { return words()[at] == first + at * step; });
    return samples;
  }

  Samples triad() {
    // Whole numbers, so that the result is exact with or without fused multiply-add.
    const auto input = [](std::size_t at) {
      return static_cast<double>(static_cast<std::int32_t>(Pattern{}.word(at)));
    };
    auto* out = buffer_.data<double>();
    on_shares(3 * count_, [&](std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; ++at) out[at] = at < count_ ? 0.5 : input(at);
    });
    double factor = 2;
    Samples samples = sample_on_host(sampling, [&] {
      ++factor;
      on_shares(count_, [&](std::size_t begin, std::size_t end) {
        triad_stream(out + begin, out + count_ + begin, out + 2 * count_ + begin, factor, end - begin);
      });
    });
    verify(count_,
           [&](std::size_t at) { return out[at] == input(count_ + at) + factor * input(2 * count_ + at); });
    return samples;
  }

  // One load at a time. The walk goes on from sample to sample, so it meets no line that it has cached.
  Samples latency() {
    constexpr std::size_t hops = 20'000;
    const std::size_t lines = std::bit_floor(2 * count_ / words_per_line);
    on_shares(lines, [&](std::size_t begin, std::size_t end) {
      for (std::size_t line = begin; line < end; ++line)
        words()[line * words_per_line] = next_in_chain(line, lines);
    });
    // Push the chain out of the caches with the rest of the buffer.
    for (int pass = 0; pass < 2; ++pass) {
      on_shares(count_, [&](std::size_t begin, std::size_t end) {
        std::fill(words() + 2 * count_ + begin, words() + 2 * count_ + end, pass + 1);
      });
    }
    std::uint64_t line = 0;
    std::size_t walked = 0;
    Samples samples;
    on_threads([&](std::size_t thread) {
      if (thread + 1 != team_.size()) return;  // The first core serves more interrupts than the last.
      samples = sample_on_host(sampling, [&] {
        std::uint64_t at = line;
        for (std::size_t hop = 0; hop < hops; ++hop) at = words()[(at & (lines - 1)) * words_per_line];
        line = at;
        walked += hops;
      });
    });
    std::uint64_t expected = 0;
    for (std::size_t hop = 0; hop < walked; ++hop) expected = next_in_chain(expected, lines);
    if (line != expected)
      throw wrong(fmt::format("the pointer chase ended at line {}, not {}", line, expected));
    for (Seconds& sample : samples) sample /= hops;
    return samples;
  }

 private:
  std::uint64_t* words() const { return buffer_.data<std::uint64_t>(); }
  WrongData wrong(const std::string& evidence) const { return WrongData{evidence, {numa_part(numa_)}}; }

  void on_threads(const std::function<void(std::size_t thread)>& work) {
    // Waking all the threads takes less than this, and Linux gives another process turns of about 3 ms.
    constexpr Seconds shortest_turn{2e-3};
    const auto start = std::chrono::steady_clock::now();
    const Seconds longest_wait = std::ranges::max(team_.run_timing_waits(work));
    worked_ += std::chrono::steady_clock::now() - start;
    if (longest_wait > shortest_turn) waited_ += longest_wait;
  }

  template <typename Work>
  void on_shares(std::size_t count, Work work) {
    on_threads([&](std::size_t thread) {
      const auto [begin, end] = team_.share(thread, count, grain);
      work(begin, end);
    });
  }

  template <typename IsRight>
  void verify(std::size_t count, IsRight is_right) {
    on_shares(count, [&](std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; ++at) {
        if (!is_right(at))
          throw wrong(fmt::format("the word at offset {} is wrong: read {:#x}", at * 8, words()[at]));
      }
    });
  }

  int numa_;
  std::size_t count_;  // Of words in one array.
  topology::ThreadTeam team_;
  topology::HostBuffer buffer_;
  Seconds worked_{0};
  Seconds waited_{0};
};

struct Operation {
  std::string_view name;
  std::string_view title;
  Samples (Bench::*run)();
};
constexpr std::array<Operation, 4> operations{{{"read", "Read", &Bench::read},
                                               {"write", "Write", &Bench::write},
                                               {"triad", "Triad", &Bench::triad},
                                               {"latency", "Load latency", &Bench::latency}}};

// Sockets that work on their own memory share nothing, so each takes its local tests beside the others'.
std::vector<Round> side_by_side(std::map<int, std::vector<Test>> local_by_socket) {
  std::vector<Round> rounds;
  for (auto& [socket, tests] : local_by_socket) {
    rounds.resize(std::max(rounds.size(), tests.size()));
    for (std::size_t at = 0; at < tests.size(); ++at)
      rounds[at].emplace_back(std::move(tests[at])).shares_nothing = true;
  }
  return rounds;
}

// Filling and checking the arrays costs about five passes over them, at a usual speed.
Seconds expected_time(Bytes array_size) {
  const Seconds pass{3 * static_cast<double>(array_size) / 120e9};
  return 5 * pass + std::clamp(sampling.time_cap, 4 * pass, 50 * pass);
}

std::vector<Round> plan(const Host& host, const Options& options) {
  // Three arrays of this size are several times the largest last-level caches.
  const Bytes array_size = options.size().value_or(options.profile == Profile::full ? 2 * GiB : 512 * MiB);
  std::map<int, std::vector<Test>> local_by_socket;
  std::vector<Test> others;
  for (const NumaNode& cpu : host.numa_nodes) {
    for (const NumaNode& memory : host.numa_nodes) {
      if (cpu.cores.empty() || !memory.holds_host_memory) continue;
      const char* distance = cpu.id == memory.id             ? "local"
                             : cpu.package == memory.package ? "near"
                                                             : "remote";
      for (std::size_t index = 0; index < operations.size(); ++index) {
        const Operation& operation = operations.at(index);
        const bool is_latency = operation.name == "latency";
        Test test{
            .name = fmt::format("numa{}_to_numa{}_{}", cpu.id, memory.id, operation.name),
            .unit = is_latency ? "ns" : "GB/s",
            .lower_is_better = is_latency,
            .cpu_numa = cpu.id,
            .expected = expected_time(array_size),
            .parts = {numa_part(memory.id)},
            .metric = fmt::format("memory/{}/{}{}/{}_cores", operation.name, distance,
                                  memory.cores.empty() ? "_cpuless" : "", cpu.cores.size()),
            .resource = Resource::host_memory,
            .tolerance = Tolerance::compute,
            .bytes = array_size,
            .cell = {fmt::format("{}, CPUs (row)", operation.title), numa_part(cpu.id), numa_part(memory.id)},
            .params = Json{{"operation", index}, {"numa", memory.id}}};
        if (cpu.id != memory.id) test.parts.push_back(numa_part(cpu.id));
        (cpu.id == memory.id ? local_by_socket[cpu.package] : others).push_back(std::move(test));
      }
    }
  }
  std::vector<Round> rounds = side_by_side(std::move(local_by_socket));
  for (Test& test : others) rounds.push_back({std::move(test)});
  return rounds;
}

Measurement measure(TaskContext& context) {
  const Json params = context.test.params.parse();
  const int numa = params.at("numa");
  auto& bench = context.cache.get<std::optional<Bench>>();
  const Bytes moved = platform::bytes_to_move(context.test.bytes);
  if (!bench || bench->numa() != numa) bench.emplace(context.binding, numa, moved);
  context.start_together();
  Samples samples = ((*bench).*operations.at(params.at("operation")).run)();
  const bool is_latency = context.test.lower_is_better;
  // 1, except in the simulator.
  const double scale = static_cast<double>(context.test.bytes) / static_cast<double>(moved);
  const auto bytes = static_cast<Bytes>(std::llround(static_cast<double>(bench->bytes()) * scale));
  for (Seconds& sample : samples) sample *= is_latency ? 1 : scale;
  Json details{{"buffer_bytes", bytes},
               {"threads", is_latency ? 1 : bench->threads()},
               {"page_nodes", bench->page_nodes()}};
  if (const double wait = bench->take_core_wait(); wait >= least_core_wait) details[core_wait_key] = wait;
  return {.value = is_latency ? median(samples).count() * 1e9 : gb_per_s(bytes, median(samples)),
          .samples = samples,
          .details = details};
}

}  // namespace
}  // namespace memory

Suite memory_suite() {
  return {.name = "memory",
          .summary = "read, write and triad bandwidth and load latency for every CPU node and memory node",
          .uses_gpus = false,
          .plan_host = memory::plan,
          .measure_on_cpu = memory::measure};
}

}  // namespace shakedown::suites
