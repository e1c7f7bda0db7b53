#include "rdma/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "core/text.hpp"
#include "model/setup_error.hpp"

namespace shakedown::rdma {
namespace {

// As NCCL reads it: in any of C's bases, with -1 for the default.
std::optional<int> number_in(const Variables& variables, const std::string& name, int least, int most) {
  const auto found = variables.find(name);
  if (found == variables.end() || trim(found->second).empty()) return std::nullopt;
  const std::string text{trim(found->second)};
  char* end = nullptr;
  const long number = std::strtol(text.c_str(), &end, 0);
  if (*end == '\0' && number == -1) return std::nullopt;
  if (*end != '\0' || number < least || number > most) {
    throw SetupError{{fmt::format("{} must be a number from {} to {}", name, least, most),
                      "correct it in the environment or in nccl.conf, or unset it"},
                     fmt::format("it is '{}'", printable(text))};
  }
  return static_cast<int>(number);
}

bool is_ipv4(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(mapped.begin(), mapped.end(), gid.bytes.begin());
}

bool is_link_local(const Gid& gid) {
  return is_ipv4(gid) ? gid.bytes[12] == 169 && gid.bytes[13] == 254
                      : gid.bytes[0] == 0xfe && (gid.bytes[1] & 0xc0U) == 0x80;
}

}  // namespace

Variables fabric_variables(const Variables& all) {
  Variables wanted;
  for (const char* name : {"NCCL_IB_GID_INDEX", "NCCL_IB_ROCE_VERSION_NUM", "NCCL_IB_ADDR_FAMILY",
                           "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_IB_PKEY"}) {
    if (const auto found = all.find(name); found != all.end()) wanted.insert(*found);
  }
  return wanted;
}

Settings parse_settings(const Variables& variables) {
  const auto family = variables.find("NCCL_IB_ADDR_FAMILY");
  return {
      .gid_index = number_in(variables, "NCCL_IB_GID_INDEX", 0, 255),
      .roce_version = number_in(variables, "NCCL_IB_ROCE_VERSION_NUM", 1, 2).value_or(2),
      .prefers_ipv6 = family != variables.end() && trim(family->second) == "AF_INET6",
      .traffic_class = static_cast<std::uint8_t>(number_in(variables, "NCCL_IB_TC", 0, 255).value_or(0)),
      .service_level = static_cast<std::uint8_t>(number_in(variables, "NCCL_IB_SL", 0, 15).value_or(0)),
      .pkey_index = static_cast<std::uint16_t>(number_in(variables, "NCCL_IB_PKEY", 0, 65535).value_or(0))};
}

std::optional<Gid> choose_gid(std::span<const Gid> table, const Settings& settings) {
  const auto merit = [&](const Gid& gid) {
    return std::tuple{!is_link_local(gid), is_ipv4(gid) != settings.prefers_ipv6,
                      gid.roce_version == settings.roce_version};
  };
  const auto found = settings.gid_index ? std::ranges::find(table, *settings.gid_index, &Gid::index)
                                        : std::ranges::max_element(table, {}, merit);
  return found != table.end() ? std::optional{*found} : std::nullopt;
}

}  // namespace shakedown::rdma
