#include <fstream>
#include <sstream>

#include "core/platform.hpp"
#include "core/text.hpp"

namespace shakedown::platform {

bool is_simulated() { return false; }

std::optional<Bytes> default_size() { return std::nullopt; }

Seconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

Seconds time_on_host(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

std::optional<std::string> read_system_file(const std::filesystem::path& path) {
  std::ifstream file{path};
  std::ostringstream content;
  if (!file || !(content << file.rdbuf())) return std::nullopt;
  return std::string{trim(content.str())};
}

}  // namespace shakedown::platform
