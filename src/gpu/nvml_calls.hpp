#pragma once

#include <optional>
#include <string>

#include "core/shared_library.hpp"
#include "gpu/nvml_abi.hpp"

// NVML's functions, called by name. Each of these throws NotRun if NVML cannot be loaded or started.
namespace shakedown::gpu::nvml {

const SharedLibrary& library();

// A function that this driver lacks is one more thing that cannot be read.
template <typename... Arguments>
Status call(const char* name, Arguments... arguments) {
  Status (*function)(Arguments...) = library().find(name);
  return function != nullptr ? function(arguments...) : not_supported;
}

// For functions whose last argument receives the value.
template <typename Value = unsigned, typename... Arguments>
std::optional<Value> get(const char* name, Arguments... arguments) {
  Value value{};
  return call(name, arguments..., &value) == success ? std::optional{value} : std::nullopt;
}

std::optional<unsigned long long> get_field(Handle gpu, unsigned id, unsigned link = 0);

// Throws NotRun if NVML cannot reach the GPU at this address.
Handle handle_of(const std::string& pci);

}  // namespace shakedown::gpu::nvml
