#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/platform.hpp"
#include "core/text.hpp"
#include "gpu/timer.hpp"
#include "kernels/screen.hpp"
#include "model/screen_readings.hpp"
#include "suites/screen/flip.hpp"
#include "suites/screen/memory_screen.hpp"
#include "suites/screen/screen.hpp"
#include "suites/screen/sm_screen.hpp"

namespace shakedown::screen {
namespace {

Measurement measure_sms(TaskContext& context, const gpu::Stream& stream, SmFlip flip) {
  SmScreen screen{stream, flip};
  context.start_together();
  // The same on every GPU, so that the judge can compare their digests.
  screen.begin(1, steps_for(context.options.profile));
  const SmVerdict verdict = screen.end();
  if (!verdict.wrong.empty()) throw WrongData{verdict.wrong};
  if (verdict.reached.size() < screen.sm_count()) {
    throw NotRun{fmt::format("the screen reached only {} of this GPU's {} SMs ({})", verdict.reached.size(),
                             screen.sm_count(), format_ranges(verdict.reached)),
                 "stop the MPS daemon and any other process on this GPU, and run again"};
  }
  if (flip.sm >= 0) {
    if (std::ranges::binary_search(verdict.reached, flip.sm))
      throw NotRun{fmt::format("--test-flip changed nothing in {}", name_of(flip.unit)),
                   "name a unit that this GPU has"};
    throw NotRun{fmt::format("--test-flip names SM {}, which this GPU lacks", flip.sm),
                 "name one of " + format_ranges(verdict.reached)};
  }
  ScreenReadings readings{.sms = format_ranges(verdict.reached)};
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    if (verdict.digests[unit] != 0)
      readings.digests[unit_names[unit]] = fmt::format("{:016x}", verdict.digests[unit]);
  }
  return {.value = static_cast<double>(verdict.reached.size()), .details = details_of(readings)};
}

MemoryKind memory_kind_of(gpu::Device device) {
  if (gpu::attribute(device, cudaDevAttrIntegrated) != 0) return MemoryKind::integrated;
  return gpu::attribute(device, cudaDevAttrPageableMemoryAccessUsesHostPageTables) != 0 ? MemoryKind::coherent
                                                                                        : MemoryKind::own;
}

// Less, if another process has taken some since it was counted.
gpu::Memory allocate_up_to(gpu::Device device, Bytes& planned) {
  constexpr int most_attempts = 4;
  for (int attempt = 1;; ++attempt) {
    try {
      return {device, platform::bytes_to_move(planned)};
    } catch (const NotRun&) {
      if (attempt == most_attempts) throw;
      planned = std::min(planned, gpu::free_memory(device)) / 256 * 240;
    }
  }
}

// Both memory tests share it, since the driver clears so much freed memory before it gives it out again.
struct ScreenedMemory {
  ScreenedMemory(gpu::Device device, const Options& options)
      : free{gpu::free_memory(device)},
        planned{bytes_to_screen(free, memory_kind_of(device), options)},
        memory{allocate_up_to(device, planned)} {
    platform::stand_in(memory.data(), memory.size(),
                       static_cast<double>(planned) / static_cast<double>(memory.size()));
  }

  Bytes free;
  Bytes planned;
  gpu::Memory memory;
};

Measurement measure_memory(TaskContext& context, const gpu::Stream& stream, std::uint64_t flipped) {
  const bool times_writes = context.test.metric == memory_write_metric;
  gpu::Timer timer{stream};
  const WrongWords none;
  const gpu::Memory tally = gpu::upload(stream, std::span{&none, 1});
  const ScreenedMemory& screened = context.cache.get<ScreenedMemory>(stream.device(), context.options);
  const gpu::Memory& memory = screened.memory;
  const Bytes planned = screened.planned;
  // So little cannot reach the speed that the planned size is held to.
  if (planned < std::min(context.test.bytes, 4 * GiB) / 2) {
    throw NotRun{fmt::format("only {} MiB of this GPU's memory is free", screened.free / MiB),
                 "stop other jobs on this GPU"};
  }
  const std::size_t words = memory.size() / 8;
  if (flipped != no_word && flipped >= words) {
    throw NotRun{"--test-flip names an address beyond the memory that is checked",
                 fmt::format("name one under {:#x}", memory.size())};
  }

  const auto write = [&](std::size_t count, MemoryPattern pattern) {
    gpu::check(kernels::write_words(memory.data<std::uint64_t>(), count, pattern, flipped, stream.use()),
               "write GPU memory");
  };
  const auto read = [&](std::size_t count, MemoryPattern pattern) {
    gpu::check(kernels::check_words(memory.data<std::uint64_t>(), count, pattern, tally.data<WrongWords>(),
                                    stream.use()),
               "check GPU memory");
  };
  const auto& patterns = times_writes ? patterns_to_time_writes : patterns_to_time_reads;
  // The timer needs both kernels loaded.
  write(2, patterns.front().pattern);
  read(2, patterns.front().pattern);
  context.start_together();

  Samples samples;
  for (int lap = 0; lap < laps_for(context.options.profile); ++lap) {
    for (const NamedPattern& written : patterns) {
      const Seconds to_write = timer.time([&] { write(words, written.pattern); });
      gpu::copy(stream, tally.data(), &none, sizeof none);
      const Seconds to_read = timer.time([&] { read(words, written.pattern); });
      const WrongWords wrong = gpu::download(stream, tally.data<WrongWords>(), 1).front();
      if (wrong.count > 0) throw WrongData{describe(wrong, written, memory.size())};
      samples.push_back(times_writes ? to_write : to_read);
    }
  }
  const double speed = gb_per_s(planned, median(samples));
  return {speed, std::move(samples), details_of({.checked_bytes = planned, .free_bytes = screened.free})};
}

}  // namespace

Measurement measure(TaskContext& context) {
  const Flip flip = parse_flip(context.options.test_flip);
  const gpu::Stream stream{gpu::open(context.gpus.front())};
  return context.test.metric == sm_screen_metric ? measure_sms(context, stream, flip.in_sm)
                                                 : measure_memory(context, stream, flip.word);
}

}  // namespace shakedown::screen
