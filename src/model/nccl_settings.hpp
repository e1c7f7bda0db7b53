#pragma once

#include <string>

namespace shakedown {

enum class NcclEffect {
  none,    // It changes no transport, and may well differ between ranks.
  tuning,  // Fine, if it is alike on every rank.
  overrides_choice,
  turns_transport_off,
};

// What one of NCCL's variables does to its figures.
NcclEffect effect_of_nccl_setting(const std::string& name, const std::string& value);

}  // namespace shakedown
