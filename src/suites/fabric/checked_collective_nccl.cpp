#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/platform.hpp"
#include "core/text.hpp"
#include "suites/fabric/checked_collective.hpp"

namespace shakedown::suites::fabric {
namespace {

using kernels::CollectiveData;

// As in nccl-tests, a rank's share is a multiple of 16 bytes where it is that large.
std::size_t count_for(Collective collective, Bytes size, int ranks) {
  const std::size_t count =
      size / sizeof(float) / (is_split(collective) ? static_cast<std::size_t>(ranks) : 1);
  return is_split(collective) && count >= 4 ? count / 4 * 4 : std::max<std::size_t>(count, 1);
}

// Of all ranks' shares, where the collective has shares.
Bytes size_of(Collective collective, std::size_t count, int ranks) {
  return count * sizeof(float) * (is_split(collective) ? static_cast<std::size_t>(ranks) : 1);
}

std::optional<CollectiveData> expected_output(Collective collective, std::uint64_t seed, std::size_t count,
                                              const Membership& member) {
  const auto rank = static_cast<std::uint64_t>(member.index);
  const auto ranks = static_cast<std::uint32_t>(member.count);
  CollectiveData sum{.seed = seed, .ranks = ranks, .weights = 0};
  for (std::uint32_t other = 0; other < ranks; ++other) sum.weights += CollectiveData::weight(other);
  switch (collective) {
    case Collective::all_reduce:
      return sum;
    case Collective::reduce:
      return rank == 0 ? std::optional{sum} : std::nullopt;
    case Collective::reduce_scatter:
      sum.first = rank * count;
      return sum;
    case Collective::all_gather:
      return CollectiveData{.seed = seed, .block = count};
    case Collective::alltoall:
      return CollectiveData{.seed = seed, .first = rank * count, .block = count};
    case Collective::broadcast:
      return CollectiveData{.seed = seed, .weights = CollectiveData::weight(0)};
    case Collective::sendrecv:
      return CollectiveData{.seed = seed, .weights = CollectiveData::weight((rank + ranks - 1) % ranks)};
  }
  return std::nullopt;
}

struct Connection {
  std::string group;
  std::optional<gpu::Communicator> communicator;
};

}  // namespace

CheckedCollective::CheckedCollective(const gpu::Stream& stream, Collective collective, Bytes size,
                                     const Membership& member)
    : stream_{stream},
      collective_{collective},
      count_{count_for(collective, size, member.count)},
      size_{size_of(collective, count_, member.count)},
      moved_count_{count_for(collective, platform::bytes_to_move(size), member.count)},
      input_{stream.device(),
             size_of(collective, moved_count_, collective == Collective::all_gather ? 1 : member.count)},
      output_{stream.device(),
              size_of(collective, moved_count_, collective == Collective::reduce_scatter ? 1 : member.count)},
      counter_{stream},
      expected_{expected_output(collective, size + static_cast<Bytes>(collective), moved_count_, member)} {
  platform::stand_in(input_.data(), input_.size(),
                     static_cast<double>(count_) / static_cast<double>(moved_count_));
  const CollectiveData own{.seed = size + static_cast<Bytes>(collective),
                           .weights = CollectiveData::weight(static_cast<std::uint64_t>(member.index))};
  gpu::check(kernels::fill_collective(input_.data<float>(), input_.size() / sizeof(float), own, stream.use()),
             "write a collective's input");
  gpu::fill(stream, output_.data(), 0xff, output_.size());
  counter_.reset();
  stream.wait();
}

void CheckedCollective::enqueue(const gpu::Communicator& communicator) const {
  communicator.enqueue(collective_, input_.data<float>(), output_.data<float>(), moved_count_, stream_);
}

void CheckedCollective::compare() const {
  gpu::check(kernels::compare_collective(output_.data<float>(), output_.size() / sizeof(float), *expected_,
                                         counter_.on_gpu(), stream_.use()),
             "check a collective's output");
}

void CheckedCollective::enqueue_check() const {
  if (!expected_) return;
  compare();
  gpu::fill(stream_, output_.data(), 0xff, output_.size());
}

std::string CheckedCollective::take_wrong() const {
  const Mismatch found = counter_.read();
  if (found.bytes == 0) return "";
  counter_.reset();
  return fmt::format("{} wrong, the first at index {}", count_of(found.bytes / sizeof(float), "element"),
                     found.first_offset / sizeof(float));
}

std::string CheckedCollective::find_wrong() const {
  if (!expected_) return "";
  const std::size_t count = output_.size() / sizeof(float);
  counter_.reset();
  compare();
  const Mismatch found = counter_.read();
  std::string wrong;
  if (found.bytes > 0) {
    const std::size_t first = std::min<std::size_t>(found.first_offset / sizeof(float), count - 1);
    wrong = fmt::format("{} of {} elements are wrong, the first at index {}: expected {}, read {}",
                        found.bytes / sizeof(float), count, first, expected_->at(first),
                        gpu::download(stream_, output_.data<float>() + first, 1).front());
  }
  gpu::fill(stream_, output_.data(), 0xff, output_.size());
  return wrong;
}

const gpu::Communicator& connect(TaskContext& context, gpu::Device device) {
  auto& connection = context.cache.get<Connection>();
  if (connection.communicator && connection.group == context.member.group) {
    context.all_gather("");
  } else {
    connection.communicator.reset();
    if (context.options.ranks_per_gpu > 1)
      gpu::Communicator::pretend_to_be_host(fmt::format("{}-{}", context.host.name, getpid()));
    connection.communicator.emplace(device, context.member.index, context.member.count, context.all_gather);
    connection.group = context.member.group;
  }
  return *connection.communicator;
}

}  // namespace shakedown::suites::fabric
