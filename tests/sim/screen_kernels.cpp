// The screen's kernels. One block's work is done once, by the host's reference, and every SM repeats its
// answer.

#include <bit>

#include "kernels/random_values.hpp"
#include "kernels/screen.hpp"
#include "suites/screen/reference.hpp"
#include "tests/sim/runtime.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::kernels {
namespace {

using screen::Unit;

screen::Digests healthy_digests(const screen::Work& work) {
  screen::Digests digests{};
  if (work.exact) digests = screen::digests_on_host(work);
  const auto capability = static_cast<std::uint64_t>(sim::scenario().platform.compute_capability);
  for (std::size_t unit = 0; unit < digests.size() && !work.exact; ++unit)
    digests[unit] = random_word(random_word(work.seed, work.steps) + capability, unit);
  if (capability < 89) digests[static_cast<std::size_t>(Unit::tensor_fp8)] = 0;
  return digests;
}

void spoil(screen::SmRecord& record, Unit unit) {
  std::uint64_t& digest = record.digests.at(static_cast<std::size_t>(unit));
  if (digest != 0) digest = random_word(digest, 0);
}

}  // namespace

cudaError_t prepare_sm_screen(unsigned* shared_words) {
  *shared_words = 1024;
  return sim::runtime().sticky_error;
}

cudaError_t screen_sms(const screen::Work& work, const SmLaunch& launch, cudaStream_t stream) {
  constexpr double flops_of_a_step = 1e8;
  const sim::Kernel kernel{.name = "screen_sms",
                           .writes = {{launch.records, launch.blocks * sizeof *launch.records},
                                      {launch.scratch, launch.blocks * sizeof *launch.scratch},
                                      {launch.started, sizeof *launch.started}},
                           .arguments = {launch.all_started},
                           .flops = flops_of_a_step * work.steps,
                           .trusted = true};
  return sim::launch(stream, kernel, [&] {
    const sim::Part& part = sim::runtime().device(sim::runtime().current).part;
    const auto bad_sm = static_cast<int>(part.value("bad_sm", -1));
    const screen::Digests digests = healthy_digests(work);
    for (int sm = 0; sm < static_cast<int>(launch.blocks); ++sm) {
      screen::SmRecord& record = launch.records[sm] = {sm, sm, digests};
      if (sm == work.flip.sm) spoil(record, work.flip.unit);
      // Like a real one, it goes wrong too seldom for the short, exact work to show it.
      if (sm == bad_sm && !work.exact) spoil(record, Unit::fp32);
    }
    *launch.started += launch.blocks;
  });
}

cudaError_t write_words(std::uint64_t* memory, std::size_t words, screen::MemoryPattern pattern,
                        std::uint64_t flipped, cudaStream_t stream) {
  const sim::Kernel kernel{.name = "write_words",
                           .writes = {{memory, 8 * words}},
                           .arguments = {static_cast<std::uint64_t>(pattern.kind), pattern.mask, flipped},
                           .scale = sim::scale_of(memory)};
  return sim::launch(stream, kernel, [&] {
    for (std::size_t index = 0; index < words; ++index) memory[index] = pattern.word(index);
    if (flipped < words) memory[flipped] ^= 1U;
  });
}

cudaError_t check_words(const std::uint64_t* memory, std::size_t words, screen::MemoryPattern pattern,
                        screen::WrongWords* wrong, cudaStream_t stream) {
  const sim::Kernel kernel{.name = "check_words",
                           .reads = {{memory, 8 * words}, {wrong, sizeof *wrong}},
                           .writes = {{wrong, sizeof *wrong}},
                           .trusted = true,
                           .scale = sim::scale_of(memory)};
  return sim::launch(stream, kernel, [&] {
    for (std::size_t index = 0; index < words; ++index) {
      const std::uint64_t bits = memory[index] ^ pattern.word(index);
      if (bits == 0) continue;
      const auto lowest = static_cast<unsigned long long>(std::countr_zero(bits));
      *wrong = {wrong->count + 1, std::min(wrong->first_bit, 64 * index + lowest), wrong->bits | bits};
    }
  });
}

}  // namespace shakedown::kernels
