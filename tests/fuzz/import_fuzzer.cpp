#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/error.hpp"
#include "import/import.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shakedown;
  try {
    logs::assemble({logs::read_log("fuzz.log", {reinterpret_cast<const char*>(data), size}, "host")});
  } catch (const UsageError&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}
