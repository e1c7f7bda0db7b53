#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "model/run.hpp"

namespace shakedown {

// Something that data crosses, and that can be blamed.
struct Component {
  static constexpr std::uint32_t no_host = UINT32_MAX;

  std::uint32_t host = no_host;  // An index into Inventory::hosts; a rail, switch or cable has none.
  ComponentKind kind = ComponentKind::host;
  int index = 0;  // Among its host's parts of this kind. A rail has the index of its NICs.

  auto operator<=>(const Component&) const = default;
};

Component whole_host(std::size_t host);
Component part_of(std::size_t host, ComponentKind kind, int index);
Component component_of(const Suspect& suspect);

// "gpu3"; empty for a whole host.
std::string label_of(const Component& component);
// "node7 gpu3", or "node7".
std::string place_of(const Inventory& inventory, const Component& component);
// What stays the same from run to run: a GPU's UUID, a NIC's GUID, or else its host's name. Empty if there is
// no such part, or it has none.
std::string identity_of(const Inventory& inventory, const Component& component);

}  // namespace shakedown
