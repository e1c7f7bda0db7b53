#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace shakedown {

enum class Profile { quick, full };

// What the user asked `run` or `plan` for.
struct Options {
  Profile profile = Profile::quick;
  std::vector<std::string> suites;  // Empty for the default ones.
  std::string filter;
  std::vector<int> gpus;     // --gpus: numbers as in "gpu3", ascending. Empty for all.
  std::vector<Bytes> sizes;  // --size. Several for a sweep; empty for each suite's own.
  std::string bars;          // A path on rank 0.
  std::string fabric;        // A path on rank 0.
  Seconds duration{600};     // Of the soak.
  Seconds deadline{60};
  bool has_duration = false;  // --duration was given.
  bool partial = false;       // These hosts are only part of the order.
  bool host_only = false;
  bool telemetry = true;  // Sample the sensors during copies and GEMM.
  int ranks_per_gpu = 1;  // NCCL ranks; more than one only to test NCCL on a single GPU.
  // To test the screen: which result it spoils by one bit, as "fp32:17" or "memory:4096".
  std::string test_flip;
  // To test the nvlink suite on one GPU: two workers share its memory by file descriptors, or fabric handles.
  std::string test_handles;
  // Jobs may be running: GPUs in use are left alone, and a hung one is looked for first.
  bool in_service = false;

  // The largest buffer that --size allows.
  std::optional<Bytes> size() const { return sizes.empty() ? std::nullopt : std::optional{sizes.back()}; }

  // The sizes of a suite's sweep: those of --size if it gives several; else, in the full profile, powers of
  // four from `first` to `last` or to --size.
  std::vector<Bytes> sweep(Bytes first, Bytes last) const {
    if (sizes.size() > 1) return sizes;
    std::vector<Bytes> swept;
    for (Bytes next = first; profile == Profile::full && next <= size().value_or(last); next *= 4)
      swept.push_back(next);
    return swept;
  }
};

}  // namespace shakedown
