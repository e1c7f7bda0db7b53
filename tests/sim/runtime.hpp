#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "tests/sim/kernel.hpp"
#include "tests/sim/machine.hpp"

// The state behind the fake CUDA runtime. Work is done when it is queued, and only its time is deferred.

struct CUstream_st {
  int ordinal = 0;
  double time = 0;
};

struct CUevent_st {
  int ordinal = 0;
  bool timing = true;
  std::optional<double> time;
};

namespace shakedown::sim {

inline constexpr int on_host = -1;

struct Allocation {
  // To, from, bytes, and the versions of both afterwards.
  using Copy = std::tuple<const void*, const void*, std::size_t, std::uint64_t, std::uint64_t>;

  std::size_t bytes = 0;
  int ordinal = on_host;
  std::uint64_t version = 0;  // Of its content.
  Copy last_copy;
  bool is_registered = false;  // The caller's own host memory.
  bool is_shared = false;      // Another process may write to it.
  // Of imported memory, whose `ordinal` is the GPU that maps it: the GPU that holds it, if that is another.
  std::optional<Part> remote_gpu;
  int lender = 0;  // The process that exported it over the fabric, and with which it vanishes.
};

struct Device {
  int index = 0;  // In PCI order.
  Part part;
  CUstream_st default_stream;
  std::set<int> peers;
  std::size_t allocated = 0;
  std::uint64_t writes = 0;
  struct {
    double hbm = 0, nvlink_in = 0, nvlink_out = 0;
  } free_at;
};

struct Runtime {
  Runtime();

  // Null for pageable memory, and for a range that runs off its allocation.
  Allocation* find(const void* memory, std::size_t bytes);
  bool is_inside_an_allocation(const void* memory) { return find(memory, 1) != nullptr; }
  Device& device(int ordinal) { return devices.at(static_cast<std::size_t>(ordinal)); }
  CUstream_st& resolve(cudaStream_t stream) {
    return stream != nullptr ? *stream : device(current).default_stream;
  }
  // Remembers an error for cudaGetLastError and returns it. After a crash every call fails.
  cudaError_t fail(cudaError_t status) { return last_error = status; }

  std::vector<Device> devices;  // By ordinal, after CUDA_VISIBLE_DEVICES.
  int current = 0;
  cudaError_t last_error = cudaSuccess;
  cudaError_t sticky_error = cudaSuccess;
  std::map<const char*, Allocation> allocations;
  std::uint64_t next_version = 1;
  double latest_time = 0;
  // By PCIe link, toward the root port and away from it.
  std::map<std::size_t, double> upward_free_at;
  std::map<std::size_t, double> downward_free_at;
  // After a network error, NCCL's kernel runs until its communicator is aborted.
  bool has_stuck_kernel = false;
};

Runtime& runtime();

// Applies a GPU's crash and hang faults. `during` is "collectives", "peer_copies" or empty.
cudaError_t touch(int ordinal, std::string_view during);
// Whether the GPU's corruption faults strike this write.
bool corrupts(int ordinal, std::string_view during);
// Moves the stream's clock on.
void spend(CUstream_st& stream, double seconds);
// A copy by an SM or a copy engine of the stream's GPU. It starts at the stream's time; returns when it ends.
cudaError_t transfer(CUstream_st& stream, void* to, const void* from, std::size_t bytes, bool by_sm,
                     double& end);

}  // namespace shakedown::sim
