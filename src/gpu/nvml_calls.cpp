#include "gpu/nvml_calls.hpp"

#include <fmt/core.h>

#include "core/error.hpp"

namespace shakedown::gpu::nvml {
namespace {

constexpr const char* fix = "check that nvidia-smi works on this host";

}  // namespace

const SharedLibrary& library() {
  static const SharedLibrary started = [] {
    SharedLibrary loaded{{"libnvidia-ml.so.1"}, fix};
    Status (*start)() = loaded.require("nvmlInit_v2");
    if (const Status status = start())
      throw NotRun{fmt::format("NVML does not start: error {}", status), fix};
    return loaded;
  }();
  return started;
}

std::optional<unsigned long long> get_field(Handle gpu, unsigned id, unsigned link) {
  Field field{.id = id, .scope = link};
  if (call("nvmlDeviceGetFieldValues", gpu, 1, &field) != success || field.status != success)
    return std::nullopt;
  return field.value_type == unsigned_int_value ? field.value & 0xffffffffU : field.value;
}

Handle handle_of(const std::string& pci) {
  const std::string address = fmt::format("{:0>16}", pci);
  Handle gpu = nullptr;
  if (const Status status = call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &gpu))
    throw NotRun{fmt::format("NVML cannot reach the GPU at {}: error {}", pci, status), fix};
  return gpu;
}

}  // namespace shakedown::gpu::nvml
