#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "core/error.hpp"
#include "suites/indicators/prices/price_file.hpp"

// Any bytes give either a usage error or bars that the indicators can take.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shakedown::indicators;
  try {
    const PriceFile file = parse_price_file({data, data + size});
    if (file.bars.empty()) std::abort();
    for (const Bar& bar : file.bars) {
      if (!(bar.low <= bar.high) || !std::isfinite(bar.high - bar.low + bar.close)) std::abort();
    }
  } catch (const shakedown::UsageError&) {
    return 0;
  }
  return 0;
}
