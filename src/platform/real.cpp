#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>

#include "core/files.hpp"
#include "core/kernel_log.hpp"
#include "core/platform.hpp"

namespace shakedown::platform {

bool is_simulated() { return false; }

void check_scenario() {}

Bytes bytes_to_move(Bytes planned) { return planned; }

void stand_in(const void* /*buffer*/, Bytes /*size*/, double /*scale*/) {}

Seconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

Seconds time_on_host(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

std::optional<std::string> read_system_file(const std::filesystem::path& path) {
  return read_if_present(path);
}

std::vector<std::filesystem::path> list_system_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::vector<std::filesystem::path> entries;
  for (const auto& entry : std::filesystem::directory_iterator{path, error}) entries.push_back(entry.path());
  std::sort(entries.begin(), entries.end());
  return entries;
}

int open_kernel_log() {
  constexpr const char* path = "/dev/kmsg";
  // Some containers link this name to the console or to /dev/null, which would pass for a log without errors.
  struct stat device {};
  if (stat(path, &device) == 0 && (!S_ISCHR(device.st_mode) || device.st_rdev != makedev(1, 11))) {
    errno = ENODEV;
    return -1;
  }
  return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

}  // namespace shakedown::platform
