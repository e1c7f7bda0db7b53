#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "gpu/timer.hpp"
#include "suites/copy/flow.hpp"

namespace shakedown::suites::copy {

Flow::Flow(const Route& route, const Host& host, Bytes size, Pool& pool) : method_{route.method} {
  pool.begin_test(route.numa);
  std::map<int, const gpu::Stream*> kernel_streams;
  for (const Leg& leg : route.legs) {
    const Gpu& driver = *host.find_gpu(leg.driver);
    const auto end_at = [&](int place) -> End {
      if (place == copy::host) {
        const int numa = route.numa.value_or(driver.binding.memory_numa);
        return {&pool.take_on_host(driver, numa, size), &pool.station(driver), numa_part(numa),
                numa_part(numa)};
      }
      const Gpu& gpu = *host.find_gpu(place);
      gpu::enable_peer_access(pool.station(driver).stream.device(), pool.station(gpu).stream.device());
      gpu::enable_peer_access(pool.station(gpu).stream.device(), pool.station(driver).stream.device());
      return {&pool.take_on_gpu(gpu, size), &pool.station(gpu), gpu_part(place),
              fmt::format("gpu{} ({})", place, gpu.uuid)};
    };
    // One kernel carries all of a GPU's legs, while each DMA leg needs a stream to get an engine.
    const gpu::Stream*& stream = kernel_streams[leg.driver];
    if (stream == nullptr || method_ == Method::dma) stream = &pool.take_stream(driver);
    const Lane& lane =
        lanes_.emplace_back(Lane{end_at(leg.from), end_at(leg.to), Pattern{lanes_.size() + 1}, size, stream});
    lane.from.station->checker.fill(lane.from.buffer->data(), size, lane.pattern);
  }
  for (const Lane& lane : lanes_) lane.from.station->stream.wait();
  poison();
}

std::vector<const gpu::Stream*> Flow::streams() const {
  std::vector<const gpu::Stream*> streams;
  for (const Lane& lane : lanes_) {
    if (std::find(streams.begin(), streams.end(), lane.stream) == streams.end())
      streams.push_back(lane.stream);
  }
  return streams;
}

void Flow::enqueue() const {
  std::map<const gpu::Stream*, std::vector<kernels::Transfer>> by_kernel;
  for (const Lane& lane : lanes_) {
    if (method_ == Method::dma) {
      gpu::copy(*lane.stream, lane.to.buffer->data(), lane.from.buffer->data(), lane.bytes);
    } else {
      by_kernel[lane.stream].push_back({lane.to.buffer->data(), lane.from.buffer->data(), lane.bytes});
    }
  }
  for (const auto& [stream, transfers] : by_kernel) {
    gpu::check(kernels::copy(transfers.data(), transfers.size(), stream->use()), "launch the copy kernel");
  }
}

void Flow::poison() const {
  for (const Lane& lane : lanes_)
    lane.to.station->checker.fill(lane.to.buffer->data(), lane.bytes, lane.pattern.poison());
  for (const Lane& lane : lanes_) lane.to.station->stream.wait();
}

void Flow::check() {
  for (const Lane& lane : lanes_) {
    const std::string wrong =
        lane.to.station->checker.find_wrong(lane.to.buffer->data(), lane.bytes, lane.pattern);
    if (wrong.empty()) continue;
    const bool source_is_wrong =
        !lane.from.station->checker.find_wrong(lane.from.buffer->data(), lane.bytes, lane.pattern).empty();
    // Host memory is written and read through the GPU's link, so the GPU comes first there.
    std::vector<std::string> suspects{lane.to.part, lane.from.part};
    if (lane.to.buffer->host_memory() != nullptr) std::swap(suspects[0], suspects[1]);
    if (source_is_wrong && lane.from.buffer->host_memory() == nullptr) suspects = {lane.from.part};
    suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
    poison();
    throw WrongData{fmt::format("after a copy from {} to {}, {}{}", lane.from.label, lane.to.label, wrong,
                                source_is_wrong ? "; the source is wrong too" : ""),
                    suspects};
  }
  poison();
}

void Flow::balance() {
  constexpr double uneven = 0.05;
  constexpr double even = 0.01;
  // Below this, the ends of a copy take as long as its middle.
  if (method_ != Method::dma || lanes_.size() != 2 || lanes_[0].bytes < 16 * MiB) return;
  const Bytes full = lanes_[0].bytes;
  const gpu::Device device = lanes_[0].stream->device();
  const gpu::Event start{device};
  const std::array<gpu::Event, 2> ends{gpu::Event{device}, gpu::Event{device}};
  gpu::Timer timer{streams()};
  timer.time_ungated([&] { enqueue(); });
  for (int round = 0; round < 4; ++round) {
    timer.time([&] {
      start.record(*lanes_[0].stream);
      enqueue();
      for (const std::size_t lane : {0U, 1U}) ends.at(lane).record(*lanes_[lane].stream);
    });
    const double ratio = ends[0].since(start) / ends[1].since(start);
    if (!(std::abs(ratio - 1) > (round == 0 ? uneven : even))) break;
    // One leg always keeps its full size.
    const double wanted = std::clamp(
        static_cast<double>(lanes_[0].bytes) / static_cast<double>(lanes_[1].bytes) / ratio, 0.5, 2.0);
    const auto share = [&](double fraction) {
      return fraction >= 1
                 ? full
                 : static_cast<Bytes>(static_cast<double>(full) * fraction) / (64 * KiB) * (64 * KiB);
    };
    lanes_[0].bytes = share(wanted);
    lanes_[1].bytes = share(1 / wanted);
  }
  poison();
}

Bytes Flow::bytes() const {
  Bytes total = 0;
  for (const Lane& lane : lanes_) total += lane.bytes;
  return total;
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
