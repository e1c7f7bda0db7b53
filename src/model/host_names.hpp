#pragma once

#include <string>

namespace shakedown {

inline bool is_ip_address(const std::string& name) {
  return name.find_first_not_of("0123456789.") == std::string::npos;
}

// Without its domain, as Slurm and the fabric mostly know it. An IP address stays whole.
inline std::string short_host_name(const std::string& name) {
  return is_ip_address(name) ? name : name.substr(0, name.find('.'));
}

}  // namespace shakedown
