#include "plan/chosen_gpus.hpp"

#include "core/error.hpp"
#include "judge/signoff.hpp"
#include "judged_fleet.hpp"

namespace shakedown::fleets {
namespace {

Fleet only(std::vector<int> gpus) {
  Fleet fleet{3,
              {.gpus = 4, .gpu_model = "H100"},
              {.suites = {"copy", "gemm", "rails", "health"}, .gpus = std::move(gpus)}};
  fleet.order = R"({"gpus_per_host": 4, "nics_per_host": 4})";
  return fleet;
}

Judged sign_off(const std::vector<Run>& runs) {
  return Judged{judge::join_runs({"first", "second"}, [&](std::size_t index) { return runs[index]; }, {})};
}

TEST(ChosenGpus, AreTheOnlyOnesTestedAndTheVerdictSaysSo) {
  const Judged judged{only({1, 3})};
  EXPECT_TRUE(judged.is_clean()) << judged.text();
  EXPECT_NE(judged.judgement.scope.find("only gpu1, gpu3"), std::string::npos) << judged.judgement.scope;
  EXPECT_TRUE(judged.lists_unchecked("GPUs other than gpu1, gpu3"));
  std::set<int> tested;
  for (const Task& task : judged.run.tasks) tested.insert(task.test->gpus.begin(), task.test->gpus.end());
  EXPECT_EQ(tested, (std::set{1, 3}));
}

TEST(ChosenGpus, KeepTheirNumbersInFindings) {
  Fleet fleet = only({1, 3});
  fleet.faults = {slow(through(1, 3, Resource::pcie), 0.5)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node2 gpu3 slow"});
}

TEST(ChosenGpus, DoNotPassIfOneIsBrokenOrHiddenFromTheJob) {
  for (const bool is_withheld : {false, true}) {
    Fleet fleet = only({1, 3});
    fleet.order = "{}";
    Host& host = fleet.inventory.hosts[1];
    plan::keep_chosen_gpus(host, {1});
    host.unseen_gpus.back().withheld = is_withheld;
    EXPECT_EQ(Judged{fleet}.hosts, is_withheld ? "PIP" : "PFP");
  }
}

TEST(ChosenGpus, FailIfTheOnlyOneIsBroken) {
  Fleet fleet = only({});
  fleet.options.gpus = {3};
  Host& host = fleet.inventory.hosts[1];
  host.unseen_gpus.push_back({static_cast<const PciDevice&>(host.gpus.back())});
  host.gpus.pop_back();
  for (Host& each : fleet.inventory.hosts) plan::keep_chosen_gpus(each, fleet.options.gpus);
  EXPECT_EQ(Judged{fleet}.failures, Places{"node2 gpu3 missing"});
}

TEST(ChosenGpus, MustExist) { EXPECT_THROW(only({0, 4}).run(), UsageError); }

TEST(ChosenGpus, LimitASignOffUntilARunHasHadAll) {
  const Judged narrow = sign_off({only({1}).run(), only({1}).run()});
  EXPECT_NE(narrow.judgement.scope.find("only gpu1"), std::string::npos) << narrow.judgement.scope;
  const Judged whole = sign_off({only({}).run(), only({1}).run()});
  EXPECT_EQ(whole.hosts, "PPP") << whole.text();
  EXPECT_EQ(whole.judgement.scope.find("only gpu"), std::string::npos) << whole.judgement.scope;
}

TEST(ChosenGpus, CannotClearTheFailureOfAnotherGpu) {
  Fleet first = only({});
  first.faults = {slow(through(1, 3, Resource::pcie), 0.5)};
  EXPECT_EQ(sign_off({first.run(), only({1}).run()}).failures, Places{"node2 gpu3 slow"});
}

}  // namespace
}  // namespace shakedown::fleets
