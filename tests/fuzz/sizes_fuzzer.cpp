#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "model/inventory.hpp"
#include "tests/fuzz/fuzzing.hpp"

namespace shakedown::fuzzing {
namespace {

void check_sizes(const std::string& text) {
  const std::vector<Bytes> sizes = parse_sizes(text);
  require(!sizes.empty() && sizes.size() <= 256 && std::is_sorted(sizes.begin(), sizes.end()));
  for (const Bytes size : sizes) require(size > 0 && parse_size(format_size(size)) == size);
}

void check_time(const std::string& text) {
  const Seconds time = parse_time(text);
  require(time > Seconds{0} && !format_time(time).empty());
}

void check_ranges(const std::string& text) {
  const std::vector<int> numbers = parse_ranges(text);
  require(parse_ranges(format_ranges(numbers)) == numbers);
}

void check_pci_address(const std::string& text) {
  if (const auto address = normal_pci_address(text)) require(normal_pci_address(*address) == address);
}

}  // namespace
}  // namespace shakedown::fuzzing

// Each parser of short text refuses it, or gives a value that it reads back from its own spelling.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shakedown::fuzzing;
  for (const auto check : {check_sizes, check_time, check_ranges, check_pci_address}) {
    try {
      check({data, data + size});
    } catch (const shakedown::UsageError&) {
      continue;
    }
  }
  return 0;
}
