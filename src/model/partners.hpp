#pragma once

#include "core/pairing.hpp"
#include "model/inventory.hpp"

namespace shakedown {

// Rounds of disjoint pairs among `hosts`, as positions in that list, in which each meets `partners` others.
//
// Where the fabric is known, hosts first meet under their own leaf, which tests a NIC and its cable and
// nothing else. Then one host of each leaf at a time meets another leaf's, so that no two pairs compete for
// an uplink. That makes up what a host of a small leaf lacks, and from three partners on, each leaf meets
// several others.
std::vector<Pairs> partner_rounds(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                                  std::size_t partners);

}  // namespace shakedown
