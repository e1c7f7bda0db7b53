#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "gpu/stream.hpp"

namespace shakedown {

// Base of the tests that run both on a real GPU (gpu-tests) and on the fakes (gpu-tests-sim).
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (cudaGetDeviceCount(&device_count_) != cudaSuccess || device_count_ == 0)
      GTEST_SKIP() << "needs a GPU";
    stream_.emplace(device);
  }
  const gpu::Stream& stream() const { return *stream_; }
  int device_count() const { return device_count_; }

  static constexpr gpu::Device device{0};

 private:
  int device_count_ = 0;
  std::optional<gpu::Stream> stream_;
};

}  // namespace shakedown
