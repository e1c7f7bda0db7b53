#pragma once

#include <optional>
#include <string_view>

#include "model/component.hpp"
#include "model/run.hpp"

// What the GPU and NVSwitch drivers write to the kernel log.
namespace shakedown {

inline constexpr int xid_fallen_off_the_bus = 79;
inline constexpr int xid_recovery_action_changed = 154;

// The Xid or SXid that a message reports, with its `pci`, `number`, `from_switch` and `text`.
std::optional<Xid> read_xid_line(std::string_view message);

// Whether the line calls its error fatal, or asks for a recovery. Nothing if it does not say.
std::optional<bool> is_called_fatal(const Xid& xid);

// The GPU that raised it, whether CUDA sees it or not. For a switch or an unknown address, the whole host.
Component source_of(const Inventory& inventory, const Xid& xid);

}  // namespace shakedown
