#include "core/files.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "core/memory_limit.hpp"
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
  const auto known_size = std::filesystem::file_size(path, error);
  if (!error && known_size > limit) throw too_large();

  std::ifstream file{path, std::ios::binary};
  std::array<char, 64 * KiB> block{};
  Bytes size = 0;
  const auto next_block = [&] {
    file.read(block.data(), block.size());
    size += static_cast<Bytes>(file.gcount());
    if (size > limit) throw too_large();
    return file.gcount() > 0;
  };
  try {
    std::string content;
    if (!error) content.reserve(known_size);
    while (next_block()) content.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (file.eof()) return content;
  } catch (const std::bad_alloc&) {
    // A pipe's size shows only at its end, and more memory would not help one that is over the limit.
    while (next_block()) {
    }
    throw out_of_memory(name, "use a smaller file");
  }
  throw UsageError{fmt::format("cannot read {}: {}", name, std::strerror(errno)), "check the path"};
}

std::optional<std::string> read_if_present(const std::filesystem::path& path) {
  std::ifstream file{path};
  std::ostringstream content;
  if (!file || !(content << file.rdbuf())) return std::nullopt;
  return std::string{trim(content.str())};
}

}  // namespace shakedown
