#pragma once

#include <optional>
#include <string_view>

#include "model/inventory.hpp"
#include "model/readings.hpp"

// On a Grace superchip, NVLink-C2C carries a GPU's host copies. Its PCIe link only manages it, on one lane.
namespace shakedown {

// The links that a model has when it is whole. Nothing for a GPU that is not built beside a Grace CPU.
std::optional<C2cLinks> c2c_of_model(std::string_view model);

// The links that this GPU should have up, by what the driver lists and what its model has. Nothing for a GPU
// whose host copies cross PCIe. The speed is 0 if it is unknown.
std::optional<C2cLinks> expected_c2c(const Gpu& gpu, const GpuState& state);

// Whether any of its GPUs has C2C links.
bool has_grace(const Host& host);

}  // namespace shakedown
