#include "core/files.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "core/text.hpp"

namespace shakedown {

std::string read_file(const std::filesystem::path& path, Bytes limit) {
  const std::string name = printable(path.string());
  const auto too_large = [&] {
    return UsageError{fmt::format("{} is larger than the limit of {}", name, format_size(limit)),
                      "check that it is the right file"};
  };
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) throw UsageError{name + " is a directory", "name a file"};
  std::string content;
  if (const auto size = std::filesystem::file_size(path, error); !error) {
    if (size > limit) throw too_large();
    content.reserve(size);
  }
  std::ifstream file{path, std::ios::binary};
  std::array<char, 64 * KiB> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    content.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (content.size() > limit) throw too_large();
  }
  if (!file.eof())
    throw UsageError{fmt::format("cannot read {}: {}", name, std::strerror(errno)), "check the path"};
  return content;
}

std::optional<std::string> read_if_present(const std::filesystem::path& path) {
  std::ifstream file{path};
  std::ostringstream content;
  if (!file || !(content << file.rdbuf())) return std::nullopt;
  return std::string{trim(content.str())};
}

}  // namespace shakedown
