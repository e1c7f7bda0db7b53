#include "model/nccl_adapters.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "model/result_readings.hpp"

namespace shakedown {
namespace {

using Settings = std::map<std::string, std::string>;

// The value is [^][=]NAME[:PORT],... where ^ inverts the list, and names are prefixes unless = is given.
bool is_port_barred(const Nic& nic, int port, const Settings& settings) {
  const auto setting = settings.find("NCCL_IB_HCA");
  if (!nic.rdma || setting == settings.end()) return false;
  std::string_view list = setting->second;
  const auto take = [&](char sign) {
    const bool is_there = list.starts_with(sign);
    if (is_there) list.remove_prefix(1);
    return is_there;
  };
  const bool inverted = take('^');
  const bool exact = take('=');

  std::vector<std::string_view> entries = split(list, ',');
  std::erase_if(entries, [](std::string_view entry) { return entry.empty() || entry.starts_with(':'); });
  const auto matches = [&](std::string_view entry) {
    const std::vector<std::string_view> fields = split(entry, ':');
    const bool any_port = fields.size() == 1 || fields[1].empty();
    return (exact ? nic.device == fields[0] : nic.device.starts_with(fields[0])) &&
           (any_port || fields[1] == std::to_string(port));
  };
  const bool listed = entries.empty() || std::ranges::any_of(entries, matches);
  return listed == inverted;
}

}  // namespace

std::vector<int> ports_allowed_to_nccl(const Nic& nic, const Settings& settings) {
  std::vector<int> ports = nic.active_ports.empty() ? std::vector{1} : nic.active_ports;
  std::erase_if(ports, [&](int port) { return is_port_barred(nic, port, settings); });
  return ports;
}

bool is_barred_from_nccl(const Nic& nic, const Settings& settings) {
  return ports_allowed_to_nccl(nic, settings).empty();
}

std::string nccl_list_of_adapters(const Host& host, const Gpu& gpu, const Settings& settings) {
  std::vector<std::string> entries;
  for (const int index : gpu.all_nics()) {
    const Nic& nic = *host.find_nic(index);
    const std::string link_layer = state_of(nic).link_layer;
    if (!nic.active || (link_layer != "InfiniBand" && link_layer != "Ethernet")) continue;
    for (const int port : ports_allowed_to_nccl(nic, settings))
      entries.push_back(nic.device + ":" + std::to_string(port));
  }
  return entries.empty() ? "" : "=" + join(entries, ",");
}

}  // namespace shakedown
