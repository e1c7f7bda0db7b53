#include "tests/sim/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <tuple>

#include "core/text.hpp"
#include "tests/sim/fake_xids.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::sim {
namespace {

constexpr std::size_t corrupted_offset = 11136;
constexpr double remote_numa_share = 0.9;
constexpr double sm_share = 0.94;
constexpr double copy_start_up_s = 2e-6;

// As CUDA reads the variable: indexes or UUID prefixes, up to the first entry that is neither.
std::vector<int> visible_gpus() {
  std::vector<int> present;
  for (int index = 0; index < static_cast<int>(machine().unseen_gpus.size()); ++index) {
    if (!gpu_at(index).has("missing")) present.push_back(index);
  }
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  if (mask == nullptr) return present;
  std::vector<int> visible;
  for (const std::string_view entry : split(mask, ',')) {
    const auto match = std::find_if(present.begin(), present.end(), [&](const int& index) {
      if (entry.starts_with("GPU-") || entry.starts_with("MIG-"))
        return uuid_of(index).substr(4).starts_with(entry.substr(4));
      return entry == std::to_string(&index - present.data());
    });
    if (match == present.end() || std::count(visible.begin(), visible.end(), *match) > 0) break;
    visible.push_back(*match);
  }
  return visible;
}

// Speeds that change: a slow start, and a steady decline over three real seconds.
double pace(const Device& device) {
  static const auto start = std::chrono::steady_clock::now();
  const double loss = 1 - device.part.value("drift", 1);
  const double drift =
      loss == 0 ? 1 : 1 - loss * std::min(1.0, (std::chrono::steady_clock::now() - start) / Seconds{3});
  return drift * (device.writes < 10 ? device.part.value("slow_at_first", 1) : 1);
}

// A copy on its way. Copies at once share a link: each adds its time to what the link already has to carry.
struct Passage {
  double start;
  double gigabytes;  // Raised for whatever slows this copy on every link.
  double end = start;

  void cross(double& free_at, double gb_per_s) {
    free_at = std::max(start, free_at) + gigabytes / gb_per_s;
    end = std::max(end, free_at);
  }
  void cross(const Links& links, std::map<std::size_t, double>& free_at) {
    for (const std::size_t link : links) cross(free_at[link], link_gb_per_s(this_host(), link));
  }
};

double end_of_transfer(const CUstream_st& stream, int from, int to, const void* host_memory, double bytes,
                       bool by_sm) {
  Runtime& state = runtime();
  Passage copy{stream.time, bytes / 1e9 / pace(state.device(stream.ordinal))};
  if (from == on_host && to == on_host) return copy.start + copy.gigabytes / 20;
  if (from == to) {
    copy.cross(state.device(to).free_at.hbm, state.device(to).part.hbm_gb_per_s() / 2);
    return copy.end;
  }
  if (by_sm) copy.gigabytes /= sm_share;
  if (from == on_host || to == on_host) {
    const Device& device = state.device(std::max(from, to));
    const auto node = numa_of(host_memory);
    if (node && node != machine().unseen_gpus.at(static_cast<std::size_t>(device.index)).numa)
      copy.gigabytes /= remote_numa_share;
    copy.cross(device.part.links(), to == on_host ? state.upward_free_at : state.downward_free_at);
    return copy.end;
  }
  Device& sender = state.device(from);
  Device& receiver = state.device(to);
  // Without peer access CUDA does not refuse; it goes through the host.
  const bool direct = sender.peers.contains(to) || receiver.peers.contains(from);
  if (direct && have_nvlink(sender.index, receiver.index)) {
    copy.cross(sender.free_at.nvlink_out, sender.part.nvlink_gb_per_s());
    copy.cross(receiver.free_at.nvlink_in, receiver.part.nvlink_gb_per_s());
    return copy.end;
  }
  if (!direct) copy.gigabytes *= 2;
  copy.cross(below_the_fork(sender.part.links(), receiver.part.links()), state.upward_free_at);
  copy.cross(below_the_fork(receiver.part.links(), sender.part.links()), state.downward_free_at);
  return copy.end;
}

// A GPU's copies to or from another host. That GPU's own copies are not in this process's time.
double end_of_remote_transfer(const CUstream_st& stream, const Part& remote, double bytes, bool by_sm) {
  Device& device = runtime().device(stream.ordinal);
  Passage copy{stream.time, bytes / 1e9 / pace(device) / (by_sm ? sm_share : 1)};
  copy.cross(device.free_at.nvlink_out, std::min(device.part.nvlink_gb_per_s(), remote.nvlink_gb_per_s()));
  return copy.end;
}

bool has_vanished(const Allocation* allocation) {
  return allocation != nullptr && allocation->lender != 0 && kill(allocation->lender, 0) != 0;
}

const Part* remote_gpu_of(const Allocation* allocation) {
  return allocation != nullptr && allocation->remote_gpu ? &*allocation->remote_gpu : nullptr;
}

// Whether the faults of its two ends spoil a copy to or from another host.
bool spoils_remote_transfer(int ordinal, const Part& remote, bool is_write) {
  const Part& sender = is_write ? runtime().device(ordinal).part : remote;
  return sender.suffers("corrupts_sent_data", "peer_copies") ||
         (is_write ? remote.suffers("corrupt", "peer_copies") : corrupts(ordinal, "peer_copies"));
}

// A kernel can reach its own GPU's memory, mapped host memory, and peers that it has enabled.
cudaError_t check_reach(int ordinal, const Allocation* allocation) {
  Runtime& state = runtime();
  const bool reachable =
      allocation != nullptr && (allocation->ordinal == on_host || allocation->ordinal == ordinal ||
                                state.device(ordinal).peers.contains(allocation->ordinal));
  return reachable && !has_vanished(allocation) ? cudaSuccess
                                                : state.sticky_error = state.fail(cudaErrorIllegalAddress);
}

// Work that repeats on unchanged memory is timed but not done, which keeps batches cheap.
bool repeats_earlier_work(std::string_view name, const std::vector<Span>& reads,
                          const std::vector<Span>& writes, std::vector<std::uint64_t> key) {
  static std::map<std::pair<std::string, std::vector<std::uint64_t>>, std::vector<std::uint64_t>>
      versions_after;
  Runtime& state = runtime();
  std::vector<Allocation*> touched;
  for (const auto* spans : {&writes, &reads}) {
    for (const Span& span : *spans) {
      key.insert(key.end(), {reinterpret_cast<std::uintptr_t>(span.data), span.bytes});
      touched.push_back(state.find(span.data, span.bytes));
    }
  }
  const auto versions = [&] {
    std::vector<std::uint64_t> found;
    found.reserve(touched.size());
    for (const Allocation* allocation : touched)
      found.push_back(allocation != nullptr ? allocation->version : state.next_version++);
    return found;
  };
  const bool in_place = std::any_of(reads.begin(), reads.end(), [&](const Span& read) {
    return std::any_of(writes.begin(), writes.end(),
                       [&](const Span& write) { return write.data == read.data; });
  });
  if (versions_after.size() > 4096) versions_after.clear();
  std::vector<std::uint64_t>& earlier = versions_after[{std::string{name}, key}];
  if (!in_place && !earlier.empty() && earlier == versions()) return true;
  for (std::size_t index = 0; index < writes.size(); ++index) {
    if (touched[index] != nullptr) touched[index]->version = state.next_version++;
  }
  earlier = versions();
  return false;
}

}  // namespace

Runtime::Runtime() {
  for (const int index : visible_gpus()) {
    devices.push_back(
        {.index = index, .part = gpu_at(index), .default_stream = {static_cast<int>(devices.size())}});
  }
}

Allocation* Runtime::find(const void* memory, std::size_t bytes) {
  const auto* address = static_cast<const char*>(memory);
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  auto& [start, allocation] = *std::prev(after);
  return address + bytes <= start + allocation.bytes ? &allocation : nullptr;
}

Runtime& runtime() {
  static Runtime state;
  return state;
}

cudaError_t touch(int ordinal, std::string_view during) {
  Runtime& state = runtime();
  if (ordinal == on_host) return state.sticky_error;
  is_loaded() = true;
  raise_planted_xids(state.device(ordinal).index);
  const Part& part = state.device(ordinal).part;
  while (part.suffers("hang", during)) pause();
  if (part.suffers("segfault", during)) raise(SIGSEGV);
  if (part.suffers("killed_for_memory", during)) raise(SIGKILL);
  if (part.suffers("throws", during)) throw std::runtime_error{"a simulated bug in the test"};
  if (part.suffers("crash", during)) state.sticky_error = state.fail(cudaErrorLaunchFailure);
  return state.sticky_error;
}

bool corrupts(int ordinal, std::string_view during) {
  if (ordinal == on_host) return false;
  Device& device = runtime().device(ordinal);
  const auto period = static_cast<std::uint64_t>(device.part.value("rare_corruption", 0));
  ++device.writes;
  return device.part.suffers("corrupt", during) || (period > 0 && device.writes % period == 0);
}

void spend(CUstream_st& stream, double seconds) {
  stream.time = std::max(stream.time, virtual_time()) + seconds;
  runtime().latest_time = std::max(runtime().latest_time, stream.time);
}

cudaError_t transfer(CUstream_st& stream, void* to, const void* from, std::size_t bytes, bool by_sm,
                     double& end) {
  Runtime& state = runtime();
  spend(stream, 0);
  end = stream.time;
  if (bytes == 0) return state.sticky_error;
  Allocation* const read = state.find(from, bytes);
  Allocation* const written = state.find(to, bytes);
  for (const auto& [memory, allocation] : {std::pair<const void*, Allocation*>{from, read}, {to, written}}) {
    if ((by_sm || has_vanished(allocation)) && check_reach(stream.ordinal, allocation) != cudaSuccess)
      return state.sticky_error;
    if (allocation == nullptr && state.is_inside_an_allocation(memory))
      return state.fail(cudaErrorInvalidValue);
  }
  const int source = read != nullptr ? read->ordinal : on_host;
  const int target = written != nullptr ? written->ordinal : on_host;
  const Part* const remote = remote_gpu_of(remote_gpu_of(read) != nullptr ? read : written);
  const bool is_between_gpus =
      remote != nullptr || (source != target && source != on_host && target != on_host);
  const char* during = is_between_gpus ? "peer_copies" : "";
  for (const int ordinal : {stream.ordinal, source, target}) {
    if (touch(ordinal, during) != cudaSuccess) return state.sticky_error;
  }
  const bool lost = target != on_host && state.device(target).part.has("lost_copy");
  const auto this_copy = [&] { return Allocation::Copy{to, from, bytes, read->version, written->version}; };
  const bool is_tracked = read != nullptr && written != nullptr && read != written;
  if (!lost && !(is_tracked && written->last_copy == this_copy())) {
    std::memmove(to, from, bytes);
    if (written != nullptr) written->version = state.next_version++;
    if (is_tracked) written->last_copy = this_copy();
    // The few bytes of a check's own result come back whole, so that the sender does not give itself away.
    const bool left_wrong = source != on_host && source != target && written != nullptr && bytes > 64 &&
                            state.device(source).part.suffers("corrupts_sent_data", during);
    if (remote != nullptr
            ? spoils_remote_transfer(stream.ordinal, *remote, remote == remote_gpu_of(written)) && bytes > 64
            : corrupts(target, during) || left_wrong)
      static_cast<unsigned char*>(to)[corrupted_offset % bytes] ^= 0x10U;
  }
  const double planned = static_cast<double>(bytes) * scale_of(from);
  end = copy_start_up_s +
        (remote != nullptr
             ? end_of_remote_transfer(stream, *remote, planned, by_sm)
             : end_of_transfer(stream, source, target, source == on_host ? from : to, planned, by_sm));
  return cudaSuccess;
}

cudaError_t launch(cudaStream_t handle, const Kernel& kernel, const std::function<void()>& body) {
  Runtime& state = runtime();
  CUstream_st& stream = state.resolve(handle);
  if (stream.ordinal != state.current) return state.fail(cudaErrorInvalidResourceHandle);
  if (touch(stream.ordinal, "") != cudaSuccess) return state.sticky_error;
  double traffic = 0;
  for (const auto* spans : {&kernel.reads, &kernel.writes}) {
    for (const Span& span : *spans) {
      if (span.bytes > 0 && check_reach(stream.ordinal, state.find(span.data, span.bytes)) != cudaSuccess)
        return state.sticky_error;
      traffic += static_cast<double>(span.bytes) * kernel.scale;
    }
  }
  if (!repeats_earlier_work(kernel.name, kernel.reads, kernel.writes, kernel.arguments)) {
    body();
    if (!kernel.trusted && !kernel.writes.empty() && kernel.writes.front().bytes > 0 &&
        corrupts(stream.ordinal, "")) {
      // The top byte of an aligned word holds the exponent in every floating-point format.
      const Span& output = kernel.writes.front();
      const std::size_t offset = std::min(corrupted_offset % output.bytes | 7U, output.bytes - 1);
      static_cast<unsigned char*>(const_cast<void*>(output.data))[offset] ^= 0x40U;
    }
  }
  const Device& device = state.device(stream.ordinal);
  const double arithmetic_s = kernel.flops / (kernel.tflops * 1e12 * device.part.value("throttle", 1) *
                                              device.part.offset("arithmetic"));
  spend(stream, std::max(arithmetic_s, traffic / (device.part.hbm_gb_per_s() * 1e9)) / pace(device));
  return cudaSuccess;
}

}  // namespace shakedown::sim
