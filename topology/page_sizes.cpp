#include "topology/page_sizes.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/numbers.hpp"
#include "core/platform.hpp"
#include "core/text.hpp"

namespace shakedown::topology {

Bytes PageSizes::alignment_for(Bytes size) const { return size >= huge ? huge : std::min(huge, 2 * MiB); }

Bytes base_page_size() { return static_cast<Bytes>(sysconf(_SC_PAGESIZE)); }

PageSizes page_sizes_from(Bytes base, const std::optional<std::string>& stated) {
  const Bytes huge = to_number<Bytes>(trim(stated.value_or("")), 10).value_or(0);
  // A huge page takes the place of one full page of page table entries.
  return {base, huge >= base && std::has_single_bit(huge) ? huge : base / sizeof(std::uint64_t) * base};
}

PageSizes read_page_sizes() {
  return page_sizes_from(base_page_size(),
                         platform::read_system_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"));
}

}  // namespace shakedown::topology
