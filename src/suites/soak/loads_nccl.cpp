#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "suites/soak/loads.hpp"

namespace shakedown::suites::soak {
namespace {

// Enough of each that the loads overlap for most of a round.
constexpr int copies_in_round = 8;
constexpr int collectives_in_round = 4;
constexpr std::size_t slices_in_round = 4;

Bytes at_most(const Options& options, Bytes size) { return std::min(options.size().value_or(size), size); }

}  // namespace

CopyLoad::CopyLoad(const TaskContext& context, gpu::Device device)
    : flow_{copy::both_ways_to_host(context.gpus.front()), context.host, at_most(context.options, 256 * MiB),
            pool_},
      start_{device},
      end_{device} {}

void CopyLoad::begin() {
  start_.record(*flow_.streams().front());
  for (int done = 0; done < copies_in_round; ++done) flow_.enqueue();
  end_.record(*flow_.streams().front());
}

Outcome CopyLoad::end() {
  for (const gpu::Stream* stream : flow_.streams()) stream->wait();
  Outcome outcome{gb_per_s(flow_.bytes() / 2 * copies_in_round, end_.since(start_))};
  try {
    flow_.check();
  } catch (const WrongData& wrong) {
    outcome.wrong = wrong.what();
  }
  return outcome;
}

MemoryLoad::MemoryLoad(const Options& options, gpu::Device device)
    : stream_{device}, checker_{stream_}, start_{device}, end_{device} {
  const Bytes room = gpu::free_memory(device) / 10 * 9 / static_cast<Bytes>(options.ranks_per_gpu);
  const Bytes slice =
      std::max<Bytes>(std::min(platform::bytes_to_move(at_most(options, GiB)), room / slices_in_round), 1);
  // --size shrinks this test too, for a quick trial.
  const std::size_t count = options.size() || platform::is_simulated() ? slices_in_round : room / slice;
  for (; turn_ < count; ++turn_) slices_.emplace_back(device, slice);
  for (std::size_t turn = 0; turn < count; ++turn)
    checker_.fill(slices_[turn].data(), slice, pattern_at(turn));
  stream_.wait();
}

Pattern MemoryLoad::pattern_at(std::size_t turn) const {
  const std::size_t lap = turn / slices_.size();
  return {.seed = lap / 2 * slices_.size() + turn % slices_.size(), .inverted = lap % 2 == 1};
}

void MemoryLoad::begin() {
  start_.record(stream_);
  checker_.counter().reset();
  for (std::size_t done = 0; done < slices_in_round; ++done, ++turn_) {
    const gpu::Memory& slice = slices_[turn_ % slices_.size()];
    checker_.compare(slice.data(), slice.size(), pattern_at(turn_ - slices_.size()));
    checker_.fill(slice.data(), slice.size(), pattern_at(turn_));
  }
  end_.record(stream_);
}

Outcome MemoryLoad::end() {
  Outcome outcome{gb_per_s(2 * slices_in_round * slices_.front().size(), end_.since(start_))};
  if (const Mismatch found = checker_.counter().read(); found.bytes > 0) {
    outcome.wrong = fmt::format(
        "{} bytes of GPU memory did not keep their pattern, at offset {} of one of the {} slices from number "
        "{} on",
        found.bytes, found.first_offset, slices_in_round, (turn_ - slices_in_round) % slices_.size());
  }
  return outcome;
}

CollectiveLoad::CollectiveLoad(TaskContext& context, gpu::Device device)
    : stream_{device},
      work_{stream_, Collective::all_reduce, at_most(context.options, 256 * MiB), context.member},
      votes_{device, 2 * sizeof(float)},
      communicator_{fabric::connect(context, device)},
      start_{device},
      end_{device} {
  // NCCL allocates as it connects, which must come before the memory test takes the rest.
  begin();
  communicator_.wait(stream_);
  anyone(false);
}

void CollectiveLoad::begin() {
  start_.record(stream_);
  for (int done = 0; done < collectives_in_round; ++done) work_.enqueue(communicator_);
  end_.record(stream_);
}

Outcome CollectiveLoad::end() {
  communicator_.wait(stream_);
  const double algorithm = gb_per_s(work_.size() * collectives_in_round, end_.since(start_));
  const std::string wrong = work_.find_wrong();
  return {algorithm * bus_factor(Collective::all_reduce, communicator_.ranks()),
          wrong.empty() ? "" : "in an all-reduce, " + wrong};
}

bool CollectiveLoad::anyone(bool yes) {
  auto* vote = votes_.data<float>();
  // These bytes make a float of about 0.75.
  gpu::fill(stream_, vote, yes ? 0x3f : 0, sizeof *vote);
  communicator_.enqueue(Collective::all_reduce, vote, vote + 1, 1, stream_);
  communicator_.wait(stream_);
  return gpu::download(stream_, vote + 1, 1).front() > 0.5F;
}

}  // namespace shakedown::suites::soak
