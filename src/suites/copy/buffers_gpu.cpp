#include "suites/copy/buffers.hpp"

namespace shakedown::suites::copy {

std::optional<Buffer>& Pool::BufferList::take(Bytes size) {
  if (taken == buffers.size()) buffers.emplace_back();
  std::optional<Buffer>& slot = buffers[taken++];
  if (slot && slot->size() < size) slot.reset();
  return slot;
}

void Pool::begin_test(std::optional<int> numa) {
  gpu::make_room_for_peers();
  streams_taken_.clear();
  if (numa) std::erase_if(on_host_, [&](const auto& list) { return list.first != *numa; });
  for (auto& [gpu, list] : on_gpu_) list.taken = 0;
  for (auto& [node, list] : on_host_) list.taken = 0;
}

const gpu::Stream& Pool::take_stream(const Gpu& gpu) {
  GpuContext& at = context_of(gpu);
  const std::size_t index = streams_taken_[gpu.index]++;
  if (index == at.leg_streams.size()) at.leg_streams.emplace_back(at.stream.device());
  return at.leg_streams[index];
}

const Buffer& Pool::take_on_gpu(const Gpu& gpu, Bytes size) {
  std::optional<Buffer>& slot = on_gpu_[gpu.index].take(size);
  return slot ? *slot : slot.emplace(context_of(gpu).stream.device(), size);
}

const Buffer& Pool::take_on_host(const Gpu& driver, int numa, Bytes size) {
  std::optional<Buffer>& slot = on_host_[numa].take(size);
  return slot ? *slot : slot.emplace(context_of(driver).stream.device(), size, numa);
}

}  // namespace shakedown::suites::copy
