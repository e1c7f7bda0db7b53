#include "core/platform.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "core/files.hpp"
#include "tests/sim/fake_sysfs.hpp"
#include "tests/sim/machine.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::platform {

bool is_simulated() { return true; }

void check_scenario() {
  sim::note_launch();
  const int hosts = sim::scenario().hosts;
  const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (ranks != nullptr && std::stoi(ranks) < hosts && !sim::host_named_as_this_machine()) {
    throw UsageError{fmt::format("the scenario has {} hosts, but there are {} ranks", hosts, ranks),
                     "start a rank or more for each host"};
  }
}

Bytes bytes_to_move(Bytes planned) { return std::min(planned, MiB); }

void stand_in(const void* buffer, Bytes size, double scale) { sim::set_scale(buffer, size, scale); }

Seconds now() { return Seconds{sim::virtual_time()}; }

// Simulated hosts share a few real cores, so real times would be noise. CPU work takes a fixed time instead.
Seconds time_on_host(const std::function<void()>& work) {
  constexpr double cpu_work_s = 20e-6;
  const double start = sim::virtual_time();
  work();
  if (sim::virtual_time() == start)
    sim::virtual_time() += cpu_work_s / sim::lasting_offset(sim::this_host(), sim::worker_name(), "cpu");
  return Seconds{(sim::virtual_time() - start) * sim::noise_factor()};
}

std::optional<std::string> read_system_file(const std::filesystem::path& path) {
  // These files take the driver's lock, which a hung GPU may hold for ever. Only a worker can be given up.
  if (path.string().starts_with("/proc/driver/nvidia/gpus") && sim::worker_name().empty()) std::abort();
  if (path.string().starts_with("/sys/") || path.string().starts_with("/proc/driver/"))
    return sim::read_sysfs(path);
  // Whether the simulator itself runs in a virtual machine says nothing of its hosts.
  if (path == "/proc/cpuinfo") return std::nullopt;
  auto content = read_if_present(path);
  // The launcher's real CPU mask means nothing on a simulated host.
  if (const auto mask = content ? content->find("Cpus_allowed") : std::string::npos;
      mask != std::string::npos)
    content->erase(mask);
  return content;
}

std::vector<std::filesystem::path> list_system_folder(const std::filesystem::path& path) {
  return sim::list_sysfs(path);
}

}  // namespace shakedown::platform

extern "C" void* __real_dlopen(const char* name, int flags);

// The fakes of the libraries that are loaded at run time are in this executable.
extern "C" void* __wrap_dlopen(const char* name, int flags) {
  const std::string_view wanted = name != nullptr ? name : "";
  const bool is_faked = std::ranges::any_of(std::array{"libnvidia-ml", "libnccl", "libcuda.so", "libibverbs"},
                                            [&](const char* faked) { return wanted.starts_with(faked); });
  return __real_dlopen(is_faked ? nullptr : name, flags);
}
