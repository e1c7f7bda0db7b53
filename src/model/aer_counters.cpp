#include "model/aer_counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "core/platform.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

namespace fs = std::filesystem;

constexpr int deepest_tree = 16;

// The rest of the line that starts with `key`.
std::optional<std::string> value_in(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key)) return std::string{line.substr(key.size())};
  }
  return std::nullopt;
}

// The file's total, less one kind of error.
std::optional<double> read_count(const fs::path& file, std::string_view total, std::string_view left_out) {
  const std::string text = platform::read_system_file(file).value_or("");
  const auto all = value_in(text, total);
  if (!all) return std::nullopt;
  const auto number = [](const std::string& digits) { return std::strtod(digits.c_str(), nullptr); };
  return std::max(0.0, number(*all) - number(value_in(text, left_out).value_or("0")));
}

}  // namespace

// Software that probes for a register makes an unsupported request, which is reported as that or as an
// advisory error. Neither says anything about the link.
void read_aer_counters(const std::string& pci, Counters& counters, const fs::path& sys) {
  // The device's name is a link into the tree of buses, where each parent is the bridge above.
  fs::path folder = sys / "bus/pci/devices" / pci;
  for (int depth = 0; !pci.empty() && depth < deepest_tree; ++depth, folder /= "..") {
    const auto address =
        value_in(platform::read_system_file(folder / "uevent").value_or(""), "PCI_SLOT_NAME=");
    if (!address) return;
    const auto add = [&](const char* name, std::optional<double> count) {
      if (count) counters[name] += *count;
      if (count > 0.0) counters[fmt::format("{}@{}", name, *address)] += *count;
    };
    add(aer_correctable, read_count(folder / "aer_dev_correctable", "TOTAL_ERR_COR ", "NonFatalErr "));
    add(aer_uncorrectable, read_count(folder / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL ", "UnsupReq "));
    add(aer_uncorrectable, read_count(folder / "aer_dev_fatal", "TOTAL_ERR_FATAL ", "UnsupReq "));
  }
}

}  // namespace shakedown
