#pragma once

#include <string_view>

namespace shakedown {

// A host's `no_gpu_reason` when its driver works, so that the fault lies with the GPUs that were chosen.
inline constexpr std::string_view no_chosen_gpu = "CUDA sees other GPUs, but none of those that --gpus names";

}  // namespace shakedown
