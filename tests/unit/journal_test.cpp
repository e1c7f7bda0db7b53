#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "journal/reader.hpp"
#include "journal/result_parser.hpp"
#include "journal/writer.hpp"
#include "model/fabric.hpp"
#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

class JournalFile : public testing::Test {
 protected:
  JournalFile() { journal.set_inventory({.hosts = {Host{.name = "node1"}}}); }
  ~JournalFile() override { journal.discard(); }

  static Step step_of(std::size_t tasks) {
    return Step(tasks, {.test = std::make_shared<const shakedown::Test>(shakedown::Test{.name = "copy"}),
                        .hosts = {0}});
  }

  std::vector<std::string> lines() const {
    std::ifstream file{journal.directory() / file_name};
    std::vector<std::string> found;
    for (std::string line; std::getline(file, line);) found.push_back(line);
    return found;
  }

  std::string line_written_for(const Result& result) {
    journal.record(journal.plan(step_of(1)), result);
    return lines().back();
  }

  Journal journal{std::filesystem::path{testing::TempDir()} / ("journal-" + std::to_string(getpid())), {}};
  const std::array<std::unique_ptr<ResultParser>, 2> parsers{nlohmann_result_parser(),
                                                             fastest_result_parser()};
  const Result ordinary{
      .status = Status::measured,
      .value = 55.25,
      .samples_s = {1.5e-7F, 2, 0.25F},
      .role_values = {55.25, 56},
      .details = JsonText::from_text(R"({"a":[1,-2.5e+30,null,[]],"b":{"c":true,"d":"°C"},"name":7})")};
};

TEST_F(JournalFile, KeepsTheFabricAndRefusesOneThatPointsNowhere) {
  Fabric fabric{.switches = {{.name = "leaf"}, {.name = "spine", .level = 1}},
                .adapters = {{.host_name = "node1", .device = "mlx5_2", .host = 0, .nic = 2}},
                .cables = {{true, 0, 0, 1, 7, 4, "NDR"}, {false, 0, 1, 33, 1, 4, "NDR"}}};
  journal.set_inventory({.fabric = std::make_shared<Fabric>(fabric)});
  const Inventory stored = read(journal.directory()).inventory;
  EXPECT_EQ(place_of(stored, cable_component(0)), "node1 mlx5_2 port 1 to leaf port 7");
  EXPECT_EQ(stored.fabric->cables[1].gbit_per_s(), 400);
  const FabricMap map{stored};
  EXPECT_EQ(map.leaf_of(0, 2), 0U);
  EXPECT_EQ(map.leaf_of(0, 1), std::nullopt);
  EXPECT_EQ(map.uplinks(0), FabricMap::Indexes{1});
  EXPECT_EQ(map.hosts_under(1), FabricMap::Indexes{0});

  fabric.cables[1].to = 2;
  journal.set_inventory({.fabric = std::make_shared<Fabric>(fabric)});
  EXPECT_EQ(read(journal.directory()).notes.size(), 1U);
}

TEST_F(JournalFile, AWholeRunIsStoredWithEveryResultAndStep) {
  shakedown::Run whole{
      .inventory = {.hosts = {Host{.name = "node2"}}}, .tasks = step_of(3), .took = Seconds{5}};
  whole.tasks[2].step = 1;
  whole.tasks[2].retest_of = 0;
  whole.results = {ordinary, {.reason = "a \"reason\""}, {.status = Status::measured, .value = 1e300}};
  journal.store(whole);
  const shakedown::Run stored = read(journal.directory());
  ASSERT_EQ(stored.tasks.size(), 3U);
  for (std::size_t task = 0; task < 3; ++task) {
    EXPECT_EQ(encode(stored.results[task]), encode(whole.results[task]));
    EXPECT_EQ(stored.tasks[task].step, whole.tasks[task].step);
    EXPECT_EQ(stored.tasks[task].retest_of, whole.tasks[task].retest_of);
  }
  EXPECT_EQ(stored.took, whole.took);
}

TEST_F(JournalFile, TasksThatRanTogetherHaveOneStepInMemoryAndWhenReadBack) {
  journal.plan(step_of(2));
  journal.plan(step_of(1));
  const shakedown::Run stored = read(journal.directory());
  for (const shakedown::Run* run : {&journal.run(), &stored}) {
    std::vector<std::size_t> steps;
    steps.reserve(run->tasks.size());
    for (const Task& task : run->tasks) steps.push_back(task.step);
    EXPECT_EQ(steps, (std::vector<std::size_t>{0, 0, 1}));
  }
}

TEST_F(JournalFile, ALargeStepIsWrittenInSeveralLinesAndReadAsOne) {
  journal.plan(step_of(1));
  Step large = step_of(20'000);
  large.back().retest_of = 0;
  journal.plan(large);
  journal.plan(step_of(1));
  EXPECT_EQ(lines().size(), 6);
  const shakedown::Run stored = read(journal.directory());
  ASSERT_EQ(stored.tasks.size(), 20'002);
  EXPECT_EQ(stored.tasks[20'000].step, 1);
  EXPECT_EQ(stored.tasks[20'000].retest_of, 0);
  EXPECT_EQ(stored.tasks.back().step, 2);
}

TEST_F(JournalFile, TheLastResultOfATaskCountsAndDamageKeepsItsLineNumberInALongJournal) {
  journal.plan(step_of(1));
  Result result{.status = Status::measured, .reason = std::string(10'000, 'x')};
  for (int round = 1; round <= 800; ++round) {
    result.value = round;
    journal.record(0, result);
  }
  std::ofstream{journal.directory() / file_name, std::ios::app} << R"({"type":"result","status":"meas)";
  const shakedown::Run stored = read(journal.directory());
  EXPECT_EQ(stored.results.at(0).value, 800);
  ASSERT_EQ(stored.notes.size(), 1);
  EXPECT_NE(stored.notes[0].message.find("line 804;"), std::string::npos);
}

// If this fails, the journal's form has changed, and large reports have become several times slower.
TEST_F(JournalFile, EachResultParserTakesWhatIsWritten) {
  for (const Result& result : {ordinary, Result{.status = Status::not_applicable, .reason = "no \"fp8\""}}) {
    const std::string line = line_written_for(result);
    for (const auto& parser : parsers) {
      const auto parsed = parser->parse(line);
      ASSERT_TRUE(parsed);
      EXPECT_EQ(encode(parsed->result), encode(result));
      EXPECT_EQ(parsed->result.details.text(), result.details.text());
    }
  }
}

TEST_F(JournalFile, EachResultParserAgreesWithDecodeOnEveryLineThatItTakes) {
  const std::string line = line_written_for(ordinary);
  const std::string_view letters = "0129-+.eE,:\"\\{}[] tn\x01\xff";
  for (const auto& parser : parsers) {
    std::mt19937 random{1};
    int taken = 0;
    for (int round = 0; round < 10'000; ++round) {
      std::string damaged = line;
      damaged.replace(random() % (line.size() + 1), random() % 3, random() % 3,
                      letters[random() % letters.size()]);
      const auto parsed = parser->parse(damaged);
      if (!parsed || damaged == line) continue;
      ++taken;
      ASSERT_TRUE(Json::accept(damaged)) << damaged;
      const Json record = Json::parse(damaged);
      ASSERT_EQ(record.at("task"), parsed->task) << damaged;
      ASSERT_EQ(encode(parsed->result), encode(decode<Result>(record))) << damaged;
    }
    EXPECT_GT(taken, 100);
  }
}

}  // namespace
}  // namespace shakedown::journal
