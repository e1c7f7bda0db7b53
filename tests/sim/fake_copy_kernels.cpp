#include <cstring>

#include "kernels/chase.hpp"
#include "kernels/collective_data.hpp"
#include "kernels/copy.hpp"
#include "kernels/gate.hpp"
#include "kernels/pattern.hpp"
#include "tests/sim/runtime.hpp"

namespace shakedown::kernels {
namespace {

// Hashing every word of every buffer would be most of a simulated run's time.
const std::vector<char>* known_bytes(Pattern pattern, std::size_t bytes) {
  static std::map<std::pair<std::uint64_t, bool>, std::vector<char>> known;
  if (bytes > 4 * MiB) return nullptr;
  if (known.size() > 128) known.clear();
  std::vector<char>& content = known[{pattern.seed, pattern.inverted}];
  if (content.size() < bytes) {
    content.resize(bytes);
    fill_on_host(content.data(), bytes, pattern);
  }
  return &content;
}

// The same output is checked after every sample.
const std::vector<float>& known_values(std::size_t count, CollectiveData data) {
  static std::pair<std::vector<std::uint64_t>, std::vector<float>> known;
  const std::vector<std::uint64_t> key{count, data.seed, data.first, data.block, data.ranks, data.weights};
  if (known.first != key) {
    known = {key, std::vector<float>(count)};
    for (std::size_t index = 0; index < count; ++index) known.second[index] = data.at(index);
  }
  return known.second;
}

bool is_aligned(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory) % 16 == 0; }

}  // namespace

cudaError_t wait_for_gate(Gate* gate, std::uint64_t /*timeout_ns*/, cudaStream_t stream) {
  sim::Runtime& state = sim::runtime();
  if (state.device(state.current).part.has("blocking_launches")) gate->timed_out = 1;
  return sim::launch(stream, {.name = "gate", .reads = {{gate, sizeof *gate}}}, [] {});
}

cudaError_t copy(const Transfer* transfers, std::size_t count, cudaStream_t handle, CopyShape shape) {
  CUstream_st& stream = sim::runtime().resolve(handle);
  if (stream.ordinal != sim::runtime().current) return sim::runtime().fail(cudaErrorInvalidResourceHandle);
  double last_end = 0;
  for (std::size_t index = 0; index < count * shape.passes; ++index) {
    double end = 0;
    const Transfer& transfer = transfers[index % count];
    if (const cudaError_t status =
            sim::transfer(stream, transfer.to, transfer.from, transfer.bytes, true, end))
      return status;
    last_end = std::max(last_end, end);
  }
  sim::spend(stream, std::max(0.0, last_end - stream.time));
  return cudaSuccess;
}

cudaError_t bulk_copy(const Transfer& transfer, cudaStream_t stream, CopyShape /*shape*/) {
  if (!is_aligned(transfer.to) || !is_aligned(transfer.from)) return cudaErrorInvalidValue;
  if (sim::scenario().platform.compute_capability < 90) return cudaErrorNoKernelImageForDevice;
  return copy(&transfer, 1, stream);
}

cudaError_t fill_pattern(void* memory, std::size_t bytes, Pattern pattern, cudaStream_t stream) {
  if (!is_aligned(memory)) return sim::runtime().fail(cudaErrorMisalignedAddress);
  return sim::launch(stream,
                     {.name = "fill",
                      .writes = {{memory, bytes}},
                      .arguments = {pattern.seed, pattern.inverted},
                      .trusted = true},
                     [&] {
                       const auto* known = known_bytes(pattern, bytes);
                       if (known != nullptr)
                         std::copy_n(known->data(), bytes, static_cast<char*>(memory));
                       else
                         fill_on_host(memory, bytes, pattern);
                     });
}

cudaError_t compare_pattern(const void* memory, std::size_t bytes, Pattern pattern, Mismatch* mismatch,
                            cudaStream_t stream) {
  if (!is_aligned(memory)) return sim::runtime().fail(cudaErrorMisalignedAddress);
  const sim::Span result{mismatch, sizeof *mismatch};
  return sim::launch(
      stream, {.name = "compare", .reads = {{memory, bytes}, result}, .writes = {result}, .trusted = true},
      [&] {
        const auto* known = known_bytes(pattern, bytes);
        if (known != nullptr &&
            std::equal(known->data(), known->data() + bytes, static_cast<const char*>(memory)))
          return;
        const Mismatch found = compare_on_host(memory, bytes, pattern);
        *mismatch = {mismatch->bytes + found.bytes, std::min(mismatch->first_offset, found.first_offset)};
      });
}

cudaError_t fill_collective(float* values, std::size_t count, CollectiveData data, cudaStream_t stream) {
  return sim::launch(stream,
                     {.name = "fill_collective",
                      .writes = {{values, count * sizeof *values}},
                      .arguments = {data.seed, data.weights},
                      .trusted = true},
                     [&] { std::copy_n(known_values(count, data).data(), count, values); });
}

cudaError_t compare_collective(const float* values, std::size_t count, CollectiveData data,
                               Mismatch* mismatch, cudaStream_t stream) {
  const sim::Span result{mismatch, sizeof *mismatch};
  return sim::launch(stream,
                     {.name = "compare_collective",
                      .reads = {{values, count * sizeof *values}, result},
                      .writes = {result},
                      .trusted = true},
                     [&] {
                       const std::vector<float>& expected = known_values(count, data);
                       if (std::memcmp(values, expected.data(), count * sizeof *values) == 0) return;
                       for (std::size_t index = 0; index < count; ++index) {
                         if (values[index] != expected[index])
                           *mismatch = {mismatch->bytes + 4,
                                        std::min<unsigned long long>(mismatch->first_offset, index * 4)};
                       }
                     });
}

cudaError_t chase(const ChainSlot* chain, std::uint64_t slots, std::uint64_t hops, std::uint64_t* sum,
                  cudaStream_t stream) {
  constexpr double hop_s = 700e-9;
  const cudaError_t status = sim::launch(stream,
                                         {.name = "chase",
                                          .reads = {{chain, slots * sizeof *chain}},
                                          .writes = {{sum, sizeof *sum}},
                                          .arguments = {hops}},
                                         [&] {
                                           *sum = 0;
                                           for (std::uint64_t hop = 0, slot = 0; hop < hops; ++hop)
                                             *sum += slot = chain[slot & (slots - 1)].next;
                                         });
  sim::spend(sim::runtime().resolve(stream), static_cast<double>(hops) * hop_s);
  return status;
}

}  // namespace shakedown::kernels
