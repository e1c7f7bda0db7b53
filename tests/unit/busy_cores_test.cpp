#include <nlohmann/json.hpp>

#include "judged_fleet.hpp"
#include "model/result_readings.hpp"

namespace shakedown::fleets {
namespace {

bool is_on_the_node(const Task& task) {
  return task.hosts.front() == 1 && task.test->name.starts_with("numa0_to_numa0");
}

Fault waiting(const Filter& is_affected, double share) {
  return [=](const Run& /*run*/, const Task& task, Result& result) {
    if (is_affected(task)) result.details = Json{{core_wait_key, share}};
  };
}

Judged with(std::vector<Fault> faults) {
  Fleet fleet{4, 2, {"memory"}};
  fleet.faults = std::move(faults);
  return Judged{fleet};
}

TEST(BusyCores, LeaveAHostWithSlowMemoryIncompleteAndNotDrained) {
  const Judged judged = with({slow(is_on_the_node, 0.5), waiting(is_on_the_node, 0.45)});
  EXPECT_EQ(judged.hosts, "PIPP");
  EXPECT_EQ(judged.failures, Places{});
  EXPECT_EQ(judged.warnings, Places{"node2 numa0 setup"});
  EXPECT_TRUE(judged.says("other processes"));
}

TEST(BusyCores, DoNotExcuseMemoryThatIsFarSlowerThanTheyExplain) {
  EXPECT_EQ(with({slow(is_on_the_node, 0.5), waiting(is_on_the_node, 0.1)}).failures,
            Places{"node2 numa0 slow"});
}

TEST(BusyCores, DoNotExcuseMemoryThatStaysSlowOnceTheyAreFree) {
  const Filter at_first = [](const Task& task) { return is_on_the_node(task) && !task.retest_of; };
  EXPECT_EQ(with({slow(is_on_the_node, 0.5), waiting(at_first, 0.45)}).failures, Places{"node2 numa0 slow"});
}

TEST(BusyCores, LetAHostPassThatIsFastInSpiteOfThemOrAfterThem) {
  EXPECT_TRUE(with({waiting(is_on_the_node, 0.45)}).is_clean());
  const Filter at_first = [](const Task& task) { return is_on_the_node(task) && !task.retest_of; };
  EXPECT_EQ(with({slow(at_first, 0.5), waiting(at_first, 0.45)}).hosts, "PPPP");
}

}  // namespace
}  // namespace shakedown::fleets
