#include <algorithm>

#include "core/error.hpp"
#include "suites/copy/buffers.hpp"

namespace shakedown::suites::copy {
namespace {

bool is_idle(const auto& item) { return item.use_count() == 1; }

template <typename Item>
std::shared_ptr<Item> take(std::vector<std::shared_ptr<Item>>& items, const auto& make) {
  const auto idle = std::ranges::find_if(items, [](const auto& item) { return is_idle(item); });
  return idle != items.end() ? *idle : items.emplace_back(make());
}

template <typename... Place>
Pool::BufferLease take_buffer(std::vector<Pool::BufferLease>& buffers, gpu::Device device, Bytes size,
                              Place... place) {
  std::erase_if(buffers, [&](const auto& buffer) { return is_idle(buffer) && buffer->size() < size; });
  return take(buffers, [&] { return std::make_shared<const Buffer>(device, size, place...); });
}

}  // namespace

std::shared_ptr<const void> Pool::begin_test() {
  // This may cut GPUs off from each other, so no other test may be under way.
  if (is_idle(tests_under_way_)) gpu::make_room_for_peers();
  return tests_under_way_;
}

Pool::StreamLease Pool::take_stream(const Gpu& gpu) {
  const gpu::Device device = context_of(gpu).stream.device();
  return take(streams_[gpu.index], [&] { return std::make_shared<const gpu::Stream>(device); });
}

std::shared_ptr<kernels::Gate> Pool::take_gate() { return take(gates_, gpu::make_gate); }

Pool::BufferLease Pool::take_on_gpu(const Gpu& gpu, Bytes size) {
  return take_buffer(on_gpu_[gpu.index], context_of(gpu).stream.device(), size);
}

Pool::BufferLease Pool::take_on_host(const Gpu& driver, int numa, Bytes size) {
  const gpu::Device device = context_of(driver).stream.device();
  try {
    return take_buffer(on_host_[numa], device, size, numa);
  } catch (const NotRun&) {
    // The job's memory may hold the buffers of only one node at a time.
    for (auto& [node, buffers] : on_host_)
      std::erase_if(buffers, [](const auto& buffer) { return is_idle(buffer); });
  }
  return take_buffer(on_host_[numa], device, size, numa);
}

}  // namespace shakedown::suites::copy
