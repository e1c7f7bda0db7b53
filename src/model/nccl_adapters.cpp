#include "model/nccl_adapters.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace shakedown {

// The value is [^][=]NAME[:PORT],... where ^ inverts the list, and names are prefixes unless = is given.
bool is_barred_from_nccl(const Nic& nic, const std::map<std::string, std::string>& settings) {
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
           (any_port || fields[1] == "1");
  };
  const bool listed = entries.empty() || std::ranges::any_of(entries, matches);
  return listed == inverted;
}

}  // namespace shakedown
