#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace shakedown {

// Base of the tests that read the public data set, which is not part of this repository.
class CorpusTest : public testing::Test {
 protected:
  static std::filesystem::path corpus() {
    const char* path = std::getenv("SHAKEDOWN_CORPUS");
    return path != nullptr ? path : "../shared/data";
  }
  void SetUp() override {
    if (!std::filesystem::is_directory(corpus()))
      GTEST_SKIP() << "no data at " << corpus() << "; set SHAKEDOWN_CORPUS";
  }
};

}  // namespace shakedown
