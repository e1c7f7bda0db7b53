#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

namespace shakedown::rdma {

// What NCCL's variables say about the fabric. Without them a test would run in another traffic class than the
// jobs. The defaults are NCCL's.
struct Settings {
  std::optional<int> gid_index;
  int roce_version = 2;
  bool prefers_ipv6 = false;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint16_t pkey_index = 0;
};

using Variables = std::map<std::string, std::string>;

// Those of a rank's NCCL variables that `parse_settings` reads.
Variables fabric_variables(const Variables& all);
// Throws SetupError for a value that is no number, or out of range.
Settings parse_settings(const Variables& variables);

// An address in a RoCE port's table.
struct Gid {
  int index = 0;
  std::array<std::uint8_t, 16> bytes{};
  int roce_version = 2;
};

// The entry that NCCL_IB_GID_INDEX names, or else the best: one that a router would forward, of the wanted
// family and version. Its index differs from host to host, and in containers. Nothing if there is none.
std::optional<Gid> choose_gid(std::span<const Gid> table, const Settings& settings);

}  // namespace shakedown::rdma
