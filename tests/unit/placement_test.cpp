#include <gtest/gtest.h>

#include <array>
#include <random>

#include "core/error.hpp"
#include "model/nccl_adapters.hpp"
#include "plan/placement.hpp"

namespace shakedown {
namespace {

std::vector<RankReport> reports_of(int hosts, int gpus) {
  Host machine{.numa_nodes = {{.cores = {{0}, {1}}, .holds_host_memory = true}}};
  for (int index = 0; index < gpus; ++index) {
    machine.unseen_gpus.push_back(
        {{.index = index, .pci = "0000:0" + std::to_string(index) + ":00.0", .numa = 0}});
  }
  return plan::imagine_reports(machine, {}, hosts, 1);
}

TEST(Placement, RefusesRanksOfDifferentVersions) {
  std::vector<RankReport> reports = reports_of(2, 1);
  reports[1].version = "other";
  std::vector<Finding> notes;
  EXPECT_THROW(plan::place(reports, {}, notes), UsageError);
}

bool is_barred(const std::string& device, const std::string& list) {
  return is_barred_from_nccl({{}, device, true}, {{"NCCL_IB_HCA", list}});
}

TEST(NcclAdapters, AreMatchedAsNcclMatchesThem) {
  for (const char* list :
       {"", "mlx5", "mlx5_1", "=mlx5_10", "mlx5_0,,mlx5_10:1", "mlx5_10:", "^=mlx5_1", "^mlx5_10:2"})
    EXPECT_FALSE(is_barred("mlx5_10", list)) << list;
  for (const char* list :
       {"mlx4", "=mlx5_1", "mlx5_10:2", "^mlx5_1", "^=mlx5_0,mlx5_10:1", "mlx5_0, mlx5_10", "^"})
    EXPECT_TRUE(is_barred("mlx5_10", list)) << list;
  EXPECT_FALSE(is_barred_from_nccl({{}, "eth0", false}, {{"NCCL_IB_HCA", "mlx5"}}));
}

TEST(NcclAdapters, ACaretInvertsAnyList) {
  std::mt19937 random{7};
  constexpr std::array pieces{"mlx5", "_1", "0", ",", ":", ":1", ":2", "=", " "};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string list;
    for (auto count = random() % 8; count > 0; --count) list += pieces.at(random() % pieces.size());
    EXPECT_NE(is_barred("mlx5_10", list), is_barred("mlx5_10", "^" + list)) << list;
  }
}

Host host_with_two_adapters(int gpus, const std::string& allowed, std::vector<Finding>& notes) {
  std::vector<RankReport> reports = reports_of(1, gpus);
  reports[0].machine.value().nics = {{{.index = 0, .pci = "0000:10:00.0"}, "mlx5_0", true, true},
                                     {{.index = 1, .pci = "0000:11:00.0"}, "mlx5_1", true, true}};
  reports[0].settings["NCCL_IB_HCA"] = allowed;
  return plan::place(reports, {}, notes).hosts.front();
}

TEST(Placement, GivesAGpuTheAdapterThatNcclMayUseAmongEquallyNearOnes) {
  std::vector<Finding> notes;
  EXPECT_EQ(host_with_two_adapters(1, "mlx5", notes).gpus[0].nic, 0);
  EXPECT_EQ(host_with_two_adapters(1, "^mlx5_0", notes).gpus[0].nic, 1);
  EXPECT_TRUE(notes.empty());
}

TEST(Placement, NamesABarredAdapterWhenGpusMustShareAnother) {
  std::vector<Finding> notes;
  host_with_two_adapters(2, "mlx5_0", notes);
  ASSERT_EQ(notes.size(), 1U);
  EXPECT_TRUE(notes[0].message.starts_with("NCCL_IB_HCA leaves mlx5_1 untested")) << notes[0].message;
}

}  // namespace
}  // namespace shakedown
