#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>

#include "model/aer_counters.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown::order_test {
namespace {

const Lines none;
const Lines fails{"fail errors node2 gpu1"};
const Lines bad_link{"fail link_state node2 gpu1"};

Inspected after(const std::function<void(GpuState&)>& spoil, const std::string& order = "{}") {
  Fleet fleet{3, 2};
  spoil(fleet.gpus[1][1].after);
  return fleet.inspect(order);
}

Inspected with_fabric(const NvlinkFabric& fabric) {
  return after([&](GpuState& state) { state.fabric = fabric; });
}

TEST(GpuState, ARecoveryThatTheDriverAsksForFailsEvenWithoutTheHealthSuite) {
  for (const int action : {1, 2, 3, 4, 77}) {
    Fleet fleet{3, 2};
    fleet.runs_health = false;
    fleet.gpus[1][1].before.recovery_action = action;
    EXPECT_EQ(fleet.inspect().findings, fails) << action;
  }
  const Inspected imex = after([](GpuState& state) { state.recovery_action = 5; });
  EXPECT_EQ(std::pair(imex.findings, imex.in_doubt),
            std::pair(Lines{"warn setup node2 gpu1"}, Lines{"node2"}));
}

TEST(GpuState, APendingRepairWarnsAndTheSramThresholdFails) {
  EXPECT_EQ(after([](GpuState& state) { state.repair_pending = true; }).findings,
            Lines{"warn errors node2 gpu1"});
  EXPECT_EQ(after([](GpuState& state) { state.sram_threshold_exceeded = true; }).findings, fails);
}

TEST(GpuState, WhatAnOlderGpuOrDriverDoesNotGiveIsNotCheckedAndNoFinding) {
  Fleet fleet{1, 2};
  for (Gpu& gpu : fleet.host(0).gpus) gpu.compute_capability = 80;
  for (Fleet::GpuSensors& gpu : fleet.gpus[0]) {
    gpu.before.recovery_action = gpu.before.repair_pending = gpu.before.sram_threshold_exceeded =
        std::nullopt;
    gpu.before.nvlink_bit_error_rate = gpu.before.nvlink_gb_per_s = std::nullopt;
    gpu.before.fabric.reset();
    gpu.after = gpu.before;
  }
  const Inspected seen = fleet.inspect();
  EXPECT_EQ(seen.findings, none);
  for (const char* name : {"GPU recovery action", "pending GPU repairs", "SRAM errors", "NVLink speed"})
    EXPECT_EQ(seen.why_not(name), "it could not be read") << name;
  EXPECT_PRED2(says, seen.why_not("NVLink fabric state"), "from Hopper on");
  EXPECT_PRED2(says, seen.why_not("NVLink bit error rate"), "NVLink 5");
}

TEST(GpuState, TheFabricMustHaveTakenTheGpuIn) {
  EXPECT_EQ(with_fabric({.state = 1}).findings, bad_link);
  EXPECT_PRED2(says, with_fabric({.state = 2}).message(), "has not finished");
  EXPECT_PRED2(says, with_fabric({.state = 3, .status = 23}).message(), "error 23");

  Fleet late{3, 2};
  late.gpus[1][1].before.fabric = {.state = 2};
  EXPECT_EQ(late.inspect().findings, Lines{"warn link_state node2 gpu1"});

  Fleet alone_in_a_guest{1, 1};
  Fleet::GpuSensors& gpu = alone_in_a_guest.gpus[0][0];
  gpu.before.nvlinks_up = gpu.before.nvlinks_fitted = 0;
  gpu.before.fabric = {.state = 2};
  gpu.after = gpu.before;
  EXPECT_EQ(alone_in_a_guest.inspect().findings, none);
}

TEST(GpuState, AHealthyFabricMaskIsNotZeroAndEachConditionFails) {
  for (const unsigned mask : {0x0U, 0x2U, 0xaaU, 0x1aaU, 0x11aaU})
    EXPECT_EQ(with_fabric({.state = 3, .health_mask = mask}).findings, none) << mask;
  for (const auto& [mask, words] : {std::pair{0x1a9U, "degraded"},
                                    {0x1a6U, "being recovered"},
                                    {0x19aU, "unhealthy"},
                                    {0x16aU, "timed out"},
                                    {0x5aaU, "too few NVLinks"},
                                    {0xfaaU, "set up wrongly"},
                                    {0x21aaU, "no partition"}}) {
    const Inspected seen = with_fabric({.state = 3, .health_mask = mask});
    EXPECT_EQ(seen.findings, bad_link) << mask;
    EXPECT_PRED2(says, seen.message(), words);
  }
  EXPECT_EQ(with_fabric({.state = 3, .health_mask = 0x1aa, .health_summary = 3}).findings, bad_link);
}

TEST(GpuState, NvlinksAreHeldToABitErrorRateAndToTheirPeersSpeed) {
  const auto errors = [](double rate) {
    return [=](GpuState& state) { state.nvlink_bit_error_rate = rate; };
  };
  EXPECT_EQ(after(errors(1e-12)).findings, none);
  EXPECT_EQ(after(errors(2e-12)).findings, fails);
  EXPECT_EQ(after(errors(2e-12), R"({"limits": {"nvlink_bit_error_rate": 1e-11}})").findings, none);
  EXPECT_EQ(after([](GpuState& state) { state.nvlink_gb_per_s = 25; }).findings, none);
  EXPECT_EQ(after([](GpuState& state) { state.nvlink_gb_per_s = 20; }).findings, bad_link);
}

TEST(Aer, CorrectableErrorsAreHeldToARateAndOthersToNone) {
  const auto grown = [](const char* name, double count) {
    return [=](GpuState& state) { state.counters[name] = count; };
  };
  EXPECT_EQ(after(grown(aer_correctable, 80)).findings, none);
  EXPECT_EQ(after(grown(aer_correctable, 81)).findings, fails);
  EXPECT_EQ(after(grown(aer_correctable, 1), R"({"limits": {"pcie_correctable_errors": 0}})").findings,
            fails);
  EXPECT_EQ(after(grown(aer_uncorrectable, 1)).findings, fails);

  Fleet fleet{3, 2};
  fleet.run.took = std::chrono::hours{8};
  fleet.gpus[0][0].before.counters[aer_uncorrectable] = fleet.gpus[0][0].after.counters[aer_uncorrectable] =
      9;
  fleet.nics[1][1].after.counters[aer_correctable] = 5000;
  EXPECT_EQ(fleet.inspect().findings, none);
  fleet.run.took = Seconds{60};
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail errors node2 nic1"});
}

TEST(Aer, ABridgeAboveTwoPartsIsNamedOnce) {
  Fleet fleet{3, 2};
  for (Counters* counters : {&fleet.gpus[1][1].after.counters, &fleet.nics[1][1].after.counters})
    (*counters)[aer_correctable] = (*counters)["aer_correctable@0000:10:00.0"] = 500;
  EXPECT_PRED2(says, fleet.inspect().message(), "at the bridge 0000:10:00.0");
}

TEST(Aer, SumsTheKernelsFilesUpToTheRootPortWithoutUnsupportedRequests) {
  namespace fs = std::filesystem;
  const fs::path sys = testing::TempDir() + "aer-" + std::to_string(getpid());
  const fs::path port = sys / "devices/pci0000:16/0000:16:01.0";
  const fs::path gpu = port / "0000:17:00.0/0000:18:00.0";
  fs::create_directories(gpu);
  fs::create_directories(sys / "bus/pci/devices");
  fs::create_directory_symlink(gpu, sys / "bus/pci/devices/0000:18:00.0");
  for (const fs::path& device : {port, gpu.parent_path(), gpu})
    std::ofstream{device / "uevent"} << "DRIVER=pcieport\nPCI_SLOT_NAME=" << device.filename().string()
                                     << "\nA=b\n";
  Counters counters;
  read_aer_counters("0000:18:00.0", counters, sys);
  EXPECT_EQ(counters, Counters{});

  std::ofstream{port / "aer_dev_correctable"} << "RxErr 7\nBadTLP 2\nNonFatalErr 30\nTOTAL_ERR_COR 39\n";
  std::ofstream{gpu / "aer_dev_correctable"} << "RxErr 1\nNonFatalErr 0\nTOTAL_ERR_COR 1\n";
  std::ofstream{gpu / "aer_dev_nonfatal"} << "CmpltTO 0\nUnsupReq 4\nTOTAL_ERR_NONFATAL 4\n";
  read_aer_counters("0000:18:00.0", counters, sys);
  EXPECT_EQ(counters, (Counters{{"aer_correctable", 10},
                                {"aer_correctable@0000:16:01.0", 9},
                                {"aer_correctable@0000:18:00.0", 1},
                                {"aer_uncorrectable", 0}}));
  fs::remove_all(sys);
}

}  // namespace
}  // namespace shakedown::order_test
