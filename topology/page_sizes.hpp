#pragma once

#include <optional>
#include <string>

#include "core/units.hpp"

namespace shakedown::topology {

// x86-64 has pages of 4 KiB and huge ones of 2 MiB. Grace usually has 64 KiB and 512 MiB.
struct PageSizes {
  Bytes base = 0;
  Bytes huge = 0;  // A transparent one.

  // Where a buffer should start. One that is too small for a huge page still gets the 2 MiB of a GPU's page.
  Bytes alignment_for(Bytes size) const;
};

Bytes base_page_size();
// `stated` is the kernel's hpage_pmd_size, where it has one.
PageSizes page_sizes_from(Bytes base, const std::optional<std::string>& stated);
PageSizes read_page_sizes();

}  // namespace shakedown::topology
