#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "rdma/flow.hpp"

namespace shakedown::rdma {

// Base of the tests that run both on Soft-RoCE (rdma-tests) and on the fake (rdma-tests-sim). They take the
// host's first two RDMA devices, which must reach each other.
class AdapterTest : public testing::Test {
 protected:
  void SetUp() override {
    int count = 0;
    const Owned<ibv_device*> list{verbs().get_device_list(&count)};
    ASSERT_GE(count, 2) << "these tests need two RDMA devices; tests/cluster/rdma-guests makes them";
    first_.emplace(list.get()[0]->name, std::vector{1}, Settings{});
    second_.emplace(list.get()[1]->name, std::vector{1}, Settings{});
  }
  const Device& first() const { return *first_; }
  const Device& second() const { return *second_; }

  const MakeBuffer memory = in_host_memory(0);

 private:
  std::optional<Device> first_;
  std::optional<Device> second_;
};

}  // namespace shakedown::rdma
