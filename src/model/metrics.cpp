#include "model/metrics.hpp"

#include <algorithm>
#include <string_view>

#include "core/numbers.hpp"
#include "core/text.hpp"
#include "model/names.hpp"

namespace shakedown {
namespace {

// From what healthy hardware reaches. Each warns well under the worst healthy figure that is published.
constexpr Efficiency line_rate{0.85, 0.70};
constexpr Efficiency full{0.70, 0.60};
constexpr Efficiency duplex{0.60, 0.50};
constexpr Efficiency high{0.50, 0.40};
constexpr Efficiency by_sm{0.40, 0.15};
constexpr Efficiency medium{0.30, 0.15};
constexpr Efficiency low{0.20, 0.10};
constexpr Efficiency poor{0.12, 0.01};
constexpr Efficiency minimal{0.04, 0.005};

constexpr Bytes fills_pcie = 64 * MiB;
constexpr Bytes fills_nvlink = 256 * MiB;

// A metric's name, cut at its slashes.
class Path {
 public:
  explicit Path(const std::string& name) : segments_{split(name, '/')} {}
  std::string_view operator[](std::size_t index) const {
    return index < segments_.size() ? segments_[index] : std::string_view{};
  }

 private:
  std::vector<std::string_view> segments_;
};

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

Metric host_copy(const Path& path) {
  const bool is_dma = path[2] == "dma";
  const bool both_ways = path[1] == "cpu_and_gpu";
  Metric metric{
      .spread = is_dma && !both_ways ? Spread::steady : Spread::variable,
      .rating = {.hop = Hop::host_link, .multiple = both_ways ? 2.0 : 1.0, .least_size = fills_pcie}};
  // Remote memory may be several times slower by design.
  if (path[3] != "local" && path[3] != "near") {
    metric.rating.efficiency = poor;
  } else if (both_ways) {
    metric.rating.efficiency = is_dma ? medium : low;
  } else {
    metric.rating.efficiency = is_dma ? full : by_sm;
    metric.rating.setting = is_dma ? Rating::Setting::rated : Rating::Setting::sm_rated;
  }
  return metric;
}

Metric pair_copy(const Path& path) {
  const bool both_ways = path[1] == "gpu_and_gpu";
  const bool is_plain = path[2] == "dma" && !both_ways;
  return {.spread = path[4].starts_with("nv") ? Spread::steady : Spread::shared,
          .rating = {.hop = Hop::peer_link,
                     .multiple = both_ways ? 2.0 : 1.0,
                     .efficiency = is_plain           ? full
                                   : path[2] == "dma" ? duplex
                                                      : high,
                     .without_nvlink = poor,
                     .setting = is_plain ? Rating::Setting::rated : Rating::Setting::none,
                     .least_size = fills_nvlink},
          .basis = is_plain && path[3] == "write" ? Basis::pair_copy : Basis::none};
}

Metric crowd_copy(const Test& test, const Path& path) {
  const bool is_dma = path[2] == "dma";
  if (test.resource == Resource::pcie) {
    return {is_dma ? Spread::shared : Spread::variable,
            {.hop = Hop::all_host_links, .efficiency = poor, .least_size = fills_pcie}};
  }
  const bool all_send = path[1] == "all_to_all";
  const bool over_pcie = has(path[3], "pcie");
  return {over_pcie ? (all_send ? Spread::erratic : Spread::advisory)
          : is_dma  ? Spread::shared
                    : Spread::variable,
          {.hop = Hop::all_peer_links,
           .multiple = all_send ? static_cast<double>(test.gpus.size()) : 1.0,
           .efficiency = medium,
           .without_nvlink = all_send ? minimal : poor,
           .least_size = fills_pcie}};
}

Metric copy(const Test& test, const Path& path) {
  const std::string_view kind = path[1];
  if (kind == "local" || kind == "local_both_ways") {
    // The memory carries each byte twice.
    return {Spread::steady,
            {.hop = Hop::gpu_memory,
             .multiple = 0.5,
             .efficiency = kind == "local" ? full : high,
             .setting = kind == "local" ? Rating::Setting::rated : Rating::Setting::none,
             .least_size = fills_nvlink}};
  }
  if (kind == "cpu_to_gpu" || kind == "gpu_to_cpu" || kind == "cpu_and_gpu") return host_copy(path);
  if (kind == "gpu_to_gpu" || kind == "gpu_and_gpu") return pair_copy(path);
  return crowd_copy(test, path);
}

// The same copies as between two GPUs of a host. To test the suite, both ends can be on one GPU.
Metric nvlink_copy(const Test& test, const Path& path) {
  const bool is_local = path[3] == "one_gpu";
  const std::string like = is_local ? "copy/local" : "copy/gpu_to_gpu/" + std::string{path[1]};
  return {Spread::steady, copy(test, Path{like}).rating};
}

Metric collective(const Test& test, const Path& path) {
  const bool in_host = test.resource != Resource::network;
  Metric metric{.spread = test.bytes < smallest_large_collective ? Spread::advisory
                          : !in_host                             ? Spread::network
                          : test.bytes < GiB                     ? Spread::loose
                                                                 : Spread::shared};
  constexpr auto names = names_of(Collective{});
  const auto* const name = std::find(names.begin(), names.end(), path[1]);
  // An imported run in several groups or of several types has more than a number here, and gets no rating.
  const auto ranks = to_number<int>(path[3], 10);
  if (name == names.end() || !ranks || *ranks < 2) return metric;
  const auto which = static_cast<Collective>(name - names.begin());
  // A ring spreads over all of a host's links. In an exchange, each GPU has only its own.
  const bool is_ring = which != Collective::alltoall && which != Collective::sendrecv;
  metric.rating = {.hop = in_host ? (is_ring ? Hop::all_peer_links : Hop::peer_link)
                                  : (is_ring ? Hop::all_nics : Hop::nic),
                   .efficiency = in_host ? (is_ring ? high : medium) : (is_ring ? medium : low),
                   .without_nvlink = is_ring ? poor : minimal,
                   .least_size = MiB,
                   .collective = which,
                   .ranks = *ranks};
  if (which == Collective::all_reduce && (path[2] == "over_2_hosts" || path[2] == "2hosts"))
    metric.basis = Basis::host_pair_collective;
  return metric;
}

Metric gemm(const Path& path) {
  // Smaller products do not fill a GPU.
  constexpr int least_side = 4096;
  if (to_number<int>(path[2], 10) < least_side) return {Spread::compute};
  const Arithmetic arithmetic = path[1] == "fp64"   ? Arithmetic::fp64
                                : path[1] == "fp32" ? Arithmetic::fp32
                                : path[1] == "tf32" ? Arithmetic::tf32
                                : path[1] == "fp8"  ? Arithmetic::fp8
                                : path[1] == "int8" ? Arithmetic::int8
                                                    : Arithmetic::fp16;
  // Healthy modules reach up to 87% of their peak in 16 bits, and half of that must fail.
  const Efficiency efficiency = arithmetic == Arithmetic::fp16 ? Efficiency{high.warn, 0.45} : high;
  return {
      Spread::compute,
      {.hop = Hop::arithmetic, .efficiency = efficiency, .without_nvlink = medium, .arithmetic = arithmetic}};
}

// A loopback, and traffic both ways, load PCIe in both directions, where healthy parts differ widely.
Metric raw_rdma(const Path& path) {
  const bool is_one_way = path[1] == "write" && path[3] != "loopback";
  const Efficiency efficiency = is_one_way ? line_rate : high;
  return {is_one_way ? Spread::network : Spread::variable,
          {.hop = Hop::port, .efficiency = efficiency, .without_nvlink = efficiency, .least_size = MiB},
          is_one_way && path[3] == "pair" ? Basis::nic_pair : Basis::none};
}

// Other tools' copies, whose names hold the same words.
Spread imported_copy(const Test& test) {
  const std::string& name = test.metric;
  if (test.lower_is_better || (has(name, "all") && (has(name, "bidirectional") || has(name, "_and_"))))
    return Spread::erratic;
  const bool varies = has(name, "_sm") || has(name, "/sm") || has(name, "bidirectional");
  return test.resource == Resource::pcie && varies ? Spread::variable : Spread::steady;
}

Metric by_name(const Test& test) {
  const Path path{test.metric};
  if (path[0] == "copy") return copy(test, path);
  if (path[0] == "nvlink") return nvlink_copy(test, path);
  if (path[0] == "nccl") return collective(test, path);
  if (path[0] == "screen") {
    return {
        Spread::steady,
        {.hop = Hop::gpu_memory, .efficiency = full, .setting = Rating::Setting::rated, .least_size = GiB}};
  }
  if (path[0] == "gemm") return gemm(path);
  if (path[0] == "rdma") return raw_rdma(path);
  if (path[0] == "rails") {
    return {Spread::network,
            {.hop = Hop::nic,
             .efficiency = full,
             .without_nvlink = full,
             .setting = Rating::Setting::rated,
             .least_size = fills_nvlink},
            Basis::rail};
  }
  if (path[0] == "nvbandwidth" || path[0] == "gpu-copy") return {imported_copy(test)};
  if (test.tolerance != Tolerance::link) return {Spread::compute};
  return {test.resource == Resource::network || test.resource == Resource::nic ? Spread::network
                                                                               : Spread::shared};
}

}  // namespace

Metric metric_of(const Test& test) {
  // Latency moves with the state of the link and the host, so only a gross one warns.
  if (test.metric.starts_with("copy/latency/")) return {Spread::erratic, {.hop = Hop::load_latency}};
  if (test.tolerance == Tolerance::unjudged) return {};
  Metric metric = by_name(test);
  // Small transfers time their start more than the link, and that varies among healthy parts.
  const bool is_small = test.tolerance == Tolerance::link && test.bytes > 0 && test.bytes < MiB;
  if (is_small || test.tolerance == Tolerance::advisory)
    metric.spread = std::max(metric.spread, Spread::advisory);
  return metric;
}

PeerLimits peer_limits(Spread spread) {
  switch (spread) {
    case Spread::steady:
      return {0.03, 0.05};
    case Spread::shared:
    case Spread::compute:
      return {0.05, 0.10};
    case Spread::network:
      return {0.10, 0.15};
    case Spread::loose:
      return {0.15, 0.30};
    case Spread::variable:
      return {0.15};
    case Spread::erratic:
      return {0.50};
    default:
      return {0.20};
  }
}

PeerLimits peer_limits(const Test& test) { return peer_limits(metric_of(test).spread); }

}  // namespace shakedown
