#pragma once

#include <string_view>

// The names of the soak's time series, which the suite records and the judge reads.
namespace shakedown::soak_lines {

// This alone is bf16. The other precisions follow it after a space: "gemm fp64".
inline constexpr std::string_view gemm = "gemm";
inline constexpr std::string_view copies = "copy to GPU";
inline constexpr std::string_view memory = "memory test";
inline constexpr std::string_view all_reduce = "all-reduce";
inline constexpr std::string_view clock = "SM clock";
inline constexpr std::string_view temperature = "temperature";
inline constexpr std::string_view power = "power";
inline constexpr std::string_view rdma = "RDMA writes";

}  // namespace shakedown::soak_lines
