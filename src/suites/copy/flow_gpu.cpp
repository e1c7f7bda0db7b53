#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/statistics.hpp"
#include "suites/copy/flow.hpp"

namespace shakedown::suites::copy {
namespace {

// The parts of a buffer that are copied to try a setting, and before and after a timed copy.
constexpr double trial_part = 1.0 / 8;
constexpr double lead_in_part = 1.0 / 16;
constexpr double lead_out_part = 1.0 / 4;

Bytes fraction_of(Bytes bytes, double part) {
  const Bytes step = std::clamp(bytes / 256, Bytes{1}, 64 * KiB);
  return part >= 1 ? bytes : static_cast<Bytes>(static_cast<double>(bytes) * part) / step * step;
}

bool crosses_nvlink(const Leg& leg, const Host& host) {
  if (leg.from == remote || leg.to == remote) return true;
  const PeerLink* link = leg.from == copy::host ? nullptr : host.find_gpu(leg.from)->link_to(leg.to);
  return link != nullptr && link->kind.starts_with("nv");
}

}  // namespace

Flow::Flow(const Route& route, const Host& host, Bytes planned, Pool& pool, const RemoteEnd* remote_end)
    : test_under_way_{pool.begin_test()}, method_{route.method} {
  const Bytes size = platform::bytes_to_move(planned);
  scale_ = static_cast<double>(planned) / static_cast<double>(size);
  std::map<int, Pool::StreamLease> kernel_streams;
  for (const Leg& leg : route.legs) {
    const Gpu& driver = *host.find_gpu(leg.driver);
    const auto end_at = [&](int place) -> End {
      if (place == remote) {
        return {std::make_shared<const Buffer>(remote_end->buffer.data(), size), &pool.context_of(driver), "",
                remote_end->label};
      }
      if (place == copy::host) {
        const int numa = route.numa.value_or(driver.binding.memory_numa);
        return {pool.take_on_host(driver, numa, size), &pool.context_of(driver), numa_part(numa),
                numa_part(numa)};
      }
      const Gpu& gpu = *host.find_gpu(place);
      gpu::enable_peer_access(pool.context_of(driver).stream.device(), pool.context_of(gpu).stream.device());
      gpu::enable_peer_access(pool.context_of(gpu).stream.device(), pool.context_of(driver).stream.device());
      return {pool.take_on_gpu(gpu, size), &pool.context_of(gpu), gpu_part(place),
              fmt::format("gpu{} ({})", place, gpu.uuid)};
    };
    // One kernel carries all of a GPU's legs over links. A DMA leg needs a stream to get an engine, and
    // copies inside the GPU are faster on a stream each, where one's start overlaps the other's end.
    Pool::StreamLease& stream = kernel_streams[leg.driver];
    if (stream == nullptr || method_ == Method::dma || leg.from == leg.to) stream = pool.take_stream(driver);
    shape_.schedules_for_nvlink |= driver.compute_capability >= 100 && crosses_nvlink(leg, host);
    const Pattern pattern =
        leg.from == remote || leg.to == remote ? remote_end->pattern : Pattern{lanes_.size() + 1};
    const Lane& lane = lanes_.emplace_back(Lane{end_at(leg.from), end_at(leg.to), pattern, size, stream});
    lane.from.context->checker.fill(lane.from.buffer->data(), size, lane.pattern);
    platform::stand_in(lane.from.buffer->data(), size, scale_);
  }
  for (const Lane& lane : lanes_) lane.from.context->stream.wait();
  poison();
}

std::vector<const gpu::Stream*> Flow::streams() const {
  std::vector<const gpu::Stream*> streams;
  for (const Lane& lane : lanes_) {
    if (std::find(streams.begin(), streams.end(), lane.stream.get()) == streams.end())
      streams.push_back(lane.stream.get());
  }
  return streams;
}

void Flow::enqueue(double part) const {
  for (const gpu::Stream* stream : streams()) {
    std::vector<kernels::Transfer> transfers;
    for (const Lane& lane : lanes_) {
      if (lane.stream.get() == stream)
        transfers.push_back(
            {lane.to.buffer->data(), lane.from.buffer->data(), fraction_of(lane.bytes, part)});
    }
    if (method_ == Method::sm) {
      gpu::check(kernels::copy(transfers.data(), transfers.size(), stream->use(), shape_),
                 "launch the copy kernel");
      continue;
    }
    for (const kernels::Transfer& transfer : transfers) {
      if (method_ == Method::dma) {
        gpu::copy(*stream, transfer.to, transfer.from, transfer.bytes);
      } else {
        gpu::check(kernels::bulk_copy(transfer, stream->use(), shape_), "launch the bulk copy kernel");
      }
    }
  }
}

void Flow::poison(double part) const {
  for (const Lane& lane : lanes_)
    lane.to.context->checker.fill(lane.to.buffer->data(), fraction_of(lane.bytes, part),
                                  lane.pattern.poison());
  for (const Lane& lane : lanes_) lane.to.context->stream.wait();
}

// Writing host memory takes as long as a copy, so there the source is inverted instead of the destination.
void Flow::renew() {
  std::vector<const gpu::Stream*> writers;
  for (Lane& lane : lanes_) {
    const bool inverts_source = lane.to.buffer->host_memory() != nullptr;
    const End& end = inverts_source ? lane.from : lane.to;
    const Pattern inverse = lane.pattern.poison();
    end.context->checker.fill(end.buffer->data(), lane.bytes, inverse);
    if (inverts_source) lane.pattern = inverse;
    writers.push_back(&end.context->stream);
  }
  for (const gpu::Stream* writer : writers) writer->wait();
}

void Flow::check() {
  for (const Lane& lane : lanes_) {
    const std::string wrong =
        lane.to.context->checker.find_wrong(lane.to.buffer->data(), lane.bytes, lane.pattern);
    if (wrong.empty()) continue;
    const bool source_is_wrong =
        !lane.from.context->checker.find_wrong(lane.from.buffer->data(), lane.bytes, lane.pattern).empty();
    // Host memory is written and read through the GPU's link, so the GPU comes first there.
    std::vector<std::string> suspects{lane.to.part, lane.from.part};
    if (lane.to.buffer->host_memory() != nullptr) std::swap(suspects[0], suspects[1]);
    if (source_is_wrong && lane.from.buffer->host_memory() == nullptr) suspects = {lane.from.part};
    suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
    // A remote end is seen only over the link, so nothing but a wrong source here singles out an end.
    if (lane.from.buffer->is_remote() || (lane.to.buffer->is_remote() && !source_is_wrong)) suspects.clear();
    poison();
    throw WrongData{fmt::format("after a copy from {} to {}, {}{}", lane.from.label, lane.to.label, wrong,
                                source_is_wrong ? "; the source is wrong too" : ""),
                    suspects};
  }
  renew();
}

Seconds Flow::warm_up(gpu::Timer& timer) {
  const Seconds took = timer.time_ungated([&] { enqueue(trial_part); });
  poison(trial_part);
  return took / trial_part;
}

void Flow::choose_grid(gpu::Timer& timer) {
  // The full grid is the fastest on most hosts, and keeps its place unless another is clearly better.
  constexpr double clearly = 1.01;
  const auto trial = [&] { enqueue(trial_part); };
  std::pair<Seconds, unsigned> best{Seconds::max(), 0};
  for (const unsigned blocks : {0U, 32U, 48U}) {
    shape_.most_blocks = blocks;
    const Seconds while_loading = timer.time_ungated(trial);
    const Seconds took = std::min({while_loading, timer.time(trial), timer.time(trial)});
    best = std::min(best, {blocks == 0 ? took : took * clearly, blocks});
  }
  shape_.most_blocks = best.second;
  poison(trial_part);
}

void Flow::concentrate() {
  shape_.passes = 16;
  for (Lane& lane : lanes_) lane.bytes /= 8;
}

std::vector<Seconds> Flow::time_each_leg(gpu::Timer& timer, double part) const {
  std::vector<std::pair<gpu::Event, gpu::Event>> marks;
  marks.reserve(lanes_.size());
  for (const Lane& lane : lanes_) marks.emplace_back(lane.stream->device(), lane.stream->device());
  timer.time([&] {
    // The timed copy follows another, so that it finds the engine and the link already at work.
    enqueue(lead_in_part);
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) marks[lane].first.record(*lanes_[lane].stream);
    enqueue(part);
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) marks[lane].second.record(*lanes_[lane].stream);
    // Or the leg that ends last would have the link to itself for a while, and the sum would read high.
    if (lanes_.size() > 1) enqueue(is_balanced_ ? lead_out_part : part);
  });
  std::vector<Seconds> times;
  times.reserve(marks.size());
  for (const auto& [start, end] : marks) times.push_back(end.since(start) / part);
  return times;
}

double Flow::speed_of(std::size_t lane, Seconds took) const {
  return gb_per_s(lanes_[lane].bytes, took) * scale_;
}

Seconds Flow::time_by_leg(gpu::Timer& timer) {
  const std::vector<Seconds> times = time_each_leg(timer, 1);
  double sum = 0;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane)
    sum += lanes_[lane].gb_per_s.emplace_back(speed_of(lane, times[lane]));
  return Seconds{static_cast<double>(bytes()) / 1e9 / sum};
}

std::vector<Flow::LegSpeed> Flow::leg_speeds() const {
  std::vector<LegSpeed> speeds;
  speeds.reserve(lanes_.size());
  for (const Lane& lane : lanes_)
    speeds.push_back({lane.from.part, lane.to.part, summarize(lane.gb_per_s).median});
  return speeds;
}

void Flow::balance(gpu::Timer& timer) {
  // The copies that follow the timed ones cover more than this.
  constexpr double even = 0.1;
  const Bytes full = lanes_[0].bytes;
  for (int round = 0; round < 3; ++round) {
    const std::vector<Seconds> times = time_each_leg(timer, trial_part);
    poison(trial_part);
    if (!(std::abs(times[0] / times[1] - 1) > even)) break;
    // One leg always keeps its full size.
    const double ratio = std::clamp(speed_of(0, times[0]) / speed_of(1, times[1]), 0.125, 8.0);
    lanes_[0].bytes = fraction_of(full, ratio);
    lanes_[1].bytes = fraction_of(full, 1 / ratio);
  }
  is_balanced_ = true;
}

Bytes Flow::bytes() const {
  Bytes total = 0;
  for (const Lane& lane : lanes_) total += lane.bytes * shape_.passes;
  return static_cast<Bytes>(std::llround(static_cast<double>(total) * scale_));
}

std::vector<int> Flow::page_nodes() const {
  std::set<int> nodes;
  for (const Lane& lane : lanes_) {
    for (const End* end : {&lane.from, &lane.to}) {
      if (const auto* memory = end->buffer->host_memory())
        nodes.insert(memory->page_nodes().begin(), memory->page_nodes().end());
    }
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace shakedown::suites::copy
