#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/collectives.hpp"
#include "model/task.hpp"

// What each kind of result is held to. docs/verdicts.md gives the reasons for the figures.
namespace shakedown {

// How much a kind of result differs among healthy parts.
enum class Spread {
  unjudged,
  steady,    // One-way DMA, NVLink pairs, copies inside a GPU.
  shared,    // PCIe peers, all GPUs at once, large collectives in a host.
  network,   // Between hosts, where pairs under one switch are faster.
  compute,   // GEMM and host memory.
  loose,     // Collectives of middle size.
  variable,  // This and the rest only warn. Host copies by SM or in both directions.
  advisory,
  erratic,  // Latencies, and traffic that saturates PCIe in every direction.
};

// The shortfall against peers, as a share, beyond which a result warns and fails.
struct PeerLimits {
  double warn = 0;
  std::optional<double> fail;
};

// Below this a collective times its start more than its links, and only warns.
inline constexpr Bytes smallest_large_collective = 32 * MiB;

// The narrowest thing that a test's data crosses.
enum class Hop {
  none,
  gpu_memory,
  host_link,       // One GPU's way to host memory.
  all_host_links,  // Those of all GPUs together.
  peer_link,       // From one GPU to one other.
  all_peer_links,  // From one GPU to all others.
  nic,             // One GPU's share of its NIC.
  all_nics,        // Those of all of a host's GPUs together.
  port,            // A NIC that the test names, with its way to the memory.
  arithmetic,
  load_latency,
};

// The shares of a hop's rated speed below which a result warns and fails.
struct Efficiency {
  double warn = 0;
  double fail = 0;
};

enum class Arithmetic { fp64, fp32, tf32, fp16, fp8, int8 };

// How a test's speed follows from its route.
struct Rating {
  // The order can replace the efficiencies of one-way copies and rails.
  enum class Setting { none, rated, sm_rated };

  Hop hop = Hop::none;
  double multiple = 1;  // Of the hop's one-way speed: 2 for both directions.
  Efficiency efficiency;
  Efficiency without_nvlink;  // For GPUs that reach each other over PCIe, and for cards that do arithmetic.
  Setting setting = Setting::none;
  Bytes least_size = 0;  // Smaller transfers do not fill the hop.
  std::optional<Collective> collective;
  int ranks = 0;  // Of a collective.
  Arithmetic arithmetic = Arithmetic::fp64;
};

// The results from which others' limits are derived.
enum class Basis { none, pair_copy, nic_pair, rail, host_pair_collective };

struct Metric {
  Spread spread = Spread::unjudged;
  Rating rating;
  Basis basis = Basis::none;
};

Metric metric_of(const Test& test);

// The defaults, which an order can replace. A test that is not judged gets the advisory ones.
PeerLimits peer_limits(Spread spread);
PeerLimits peer_limits(const Test& test);

}  // namespace shakedown
