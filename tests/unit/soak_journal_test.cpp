#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "journal/reader.hpp"
#include "journal/writer.hpp"
#include "model/serialize.hpp"
#include "run/task_result.hpp"
#include "suites/soak/record.hpp"
#include "suites/soak/sensor_log.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown {
namespace {

using suites::soak::Record;

constexpr Seconds eight_hours = std::chrono::hours{8};
// As the coordinator spaces them.
constexpr int checkpoints_in_journal = 22;

// One task of a host's soak, with noise in every series, through the suite's and the runner's own code.
class SoakTask {
 public:
  SoakTask(ComponentKind kind, int members, Seconds duration) : kind_{kind} {
    const bool is_gpu = kind == ComponentKind::gpu;
    active_.task = {std::make_shared<const shakedown::Test>(
                        shakedown::Test{.suite = "soak", .name = "soak", .duration = duration}),
                    {0}};
    active_.members.resize(static_cast<std::size_t>(members));
    for (int index = 0; index < members; ++index)
      records_.emplace_back(Component{.kind = kind, .index = index}, duration, JsonText{});
    const order_test::Fleet fleet{1, 1};
    NicState nic = fleet.nics[0][0].after;
    // A ConnectX-7 lists about this many.
    while (nic.counters.size() < 40)
      nic.counters["a_port_counter_" + std::to_string(nic.counters.size())] = 0;
    sensors_ = is_gpu ? Json{{"state", encode(fleet.gpus[0][0].after)}}
                      : Json{{"nics", {{"nic0", encode(nic)}, {"nic1", encode(nic)}}}};
  }

  const Task& task() const { return active_.task; }

  Result checkpoint_at(Seconds time) {
    for (std::size_t member = 0; member < records_.size(); ++member) {
      Record& record = records_[member];
      while (record.now() < time) add_round(record);
      const int readings = static_cast<int>(record.now().count() * 10);
      Json details = kind_ == ComponentKind::gpu
                         ? record.details({.readings = readings, .throttled = {{"power_cap", readings}}})
                         : record.details();
      details.update(sensors_);
      // Which member is slowest changes all the time, as it may among equals.
      active_.members[member].checkpoint = Result{.value = noise_(random_), .details = details};
    }
    return run::result_so_far(active_);
  }

 private:
  void add_round(Record& record) {
    record.end_round(record.now() + active_.task.test->duration / 240);
    record.add_rate("gemm", "TFLOP/s", 611.1 * noise_(random_));
    for (int line = 1; kind_ == ComponentKind::gpu && line < 13; ++line)
      record.plot("another line " + std::to_string(line), "TFLOP/s",
                  (line % 3 == 0 ? 1444 : 55.5) * noise_(random_));
  }

  ComponentKind kind_;
  run::ActiveTask active_;
  std::vector<Record> records_;
  Json sensors_;
  std::mt19937 random_{1};
  std::normal_distribution<double> noise_{1, 0.02};
};

class SoakJournal : public testing::Test {
 protected:
  ~SoakJournal() override { std::filesystem::remove_all(directory); }

  void plan_one_task() {
    journal->set_inventory({.hosts = {Host{.name = "node1"}}});
    journal->plan({soak.task()});
    journal->mark_ready(0);
  }
  std::vector<std::string> lines() const {
    std::ifstream file{directory / journal::file_name};
    std::vector<std::string> found;
    for (std::string line; std::getline(file, line);) found.push_back(line);
    return found;
  }
  static shakedown::Run read(const std::vector<std::string>& lines) {
    std::stringstream text;
    for (const std::string& line : lines) text << line << '\n';
    return journal::read(text, "a journal");
  }
  void expect_to_read(const Result& result) const {
    const shakedown::Run run = journal::read(directory);
    EXPECT_TRUE(run.notes.empty());
    EXPECT_EQ(encode(run.results.at(0)), encode(result));
    EXPECT_EQ(run.results.at(0).is_checkpoint, result.is_checkpoint);
  }

  std::filesystem::path directory =
      std::filesystem::path{testing::TempDir()} / ("soak-" + std::to_string(getpid()));
  std::optional<journal::Journal> journal{std::in_place, directory, RunInfo{}};
  SoakTask soak{ComponentKind::gpu, 2, Seconds{2400}};
};

TEST_F(SoakJournal, ALateCheckpointIsNoLongerThanAnEarlyOneAndReadsBackWholeAcrossALaunch) {
  plan_one_task();
  std::vector<std::size_t> sizes;
  for (int at = 1; at <= 6; ++at) {
    if (at == 4) journal.emplace(directory);
    const Result checkpoint = soak.checkpoint_at(Seconds{100 * at});
    journal->record(0, checkpoint);
    expect_to_read(checkpoint);
    sizes.push_back(lines().back().size());
  }
  EXPECT_LT(sizes.back(), sizes[1] * 11 / 10);
  const Result last{.status = Status::measured, .value = 1};
  journal->record(0, last);
  expect_to_read(last);
}

TEST_F(SoakJournal, AnyChangeOfTheDetailsReadsBackAsItWas) {
  plan_one_task();
  std::mt19937 random{7};
  const std::function<Json(int)> any = [&](int depth) -> Json {
    const auto kind = depth == 0 ? 3 : random() % (depth < 3 ? 6 : 3);
    if (kind < 3) return std::array<Json, 4>{nullptr, 1, 2.5, "text"}[random() % 4];
    Json value = kind == 4 ? Json::array() : Json::object();
    for (auto items = random() % 4; items > 0; --items) {
      (kind == 4 ? value.emplace_back() : value[std::array{"0", "series", "members"}[random() % 3]]) =
          any(depth + 1);
    }
    return value;
  };
  for (int round = 0; round < 150; ++round) {
    const Result checkpoint{.is_checkpoint = true, .reason = std::to_string(random() % 3), .details = any(0)};
    journal->record(0, checkpoint);
    expect_to_read(checkpoint);
  }
}

TEST_F(SoakJournal, ADamagedOrMissingCheckpointIsReportedAndWhatCameBeforeItStands) {
  plan_one_task();
  for (int at = 1; at <= 4; ++at) journal->record(0, soak.checkpoint_at(Seconds{100 * at}));
  const std::vector<std::string> whole = lines();
  const std::string& third = whole[whole.size() - 2];
  for (const std::string& damaged : {std::string{}, third.substr(0, 200), third.substr(0, 200) + "}}"}) {
    std::vector<std::string> edited = whole;
    edited[edited.size() - 2] = damaged;
    const shakedown::Run run = read(edited);
    EXPECT_EQ(run.notes.size(), 1U);
    EXPECT_EQ(run.results[0].details.parse()["elapsed_s"], 200);
  }
}

TEST_F(SoakJournal, ACheckpointThatIsNotDueIsJournalledOnlyIfItHoldsNews) {
  plan_one_task();
  journal->set_watcher(
      [](const shakedown::Run&, std::size_t, const Result& seen) { return seen.reason == "news"; });
  const std::size_t before = lines().size();
  journal->offer(0, {.is_checkpoint = true, .reason = "none"});
  EXPECT_EQ(lines().size(), before);
  journal->offer(0, {.is_checkpoint = true, .reason = "news"});
  EXPECT_EQ(journal::read(directory).results[0].reason, "news");
}

// Hosts add to the journal alike, so one is enough. SHAKEDOWN_SOAK_HOSTS=1024 writes them all.
TEST_F(SoakJournal, EightHoursOfAThousandHostsTakeUnder600Megabytes) {
  const char* asked = std::getenv("SHAKEDOWN_SOAK_HOSTS");
  const std::size_t hosts = asked != nullptr ? std::stoul(asked) : 1;
  journal->set_inventory(order_test::Fleet{hosts, 8}.to_run().inventory);
  SoakTask gpus{ComponentKind::gpu, 8, eight_hours};
  SoakTask nics{ComponentKind::nic, 2, eight_hours};
  Step step;
  for (std::size_t host = 0; host < hosts; ++host) {
    for (const SoakTask* one : {&gpus, &nics, &nics, &nics, &nics})
      step.push_back({one->task().test, {host}});
  }
  journal->plan(step);
  for (int at = 1; at <= checkpoints_in_journal + 1; ++at) {
    const Seconds time = eight_hours * std::min(at, checkpoints_in_journal) / checkpoints_in_journal;
    std::array results{gpus.checkpoint_at(time), nics.checkpoint_at(time)};
    for (Result& result : results) {
      if (at > checkpoints_in_journal) result = {.status = Status::measured, .details = result.details};
    }
    for (std::size_t task = 0; task < step.size(); ++task)
      journal->record(task, results[task % 5 == 0 ? 0 : 1]);
  }
  const auto megabytes = static_cast<double>(file_size(directory / journal::file_name)) / 1e6;
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(journal::read(directory).results.back().status, Status::measured);
  std::cout << hosts << " hosts: " << megabytes << " MB, read in "
            << Seconds{std::chrono::steady_clock::now() - start}.count() << " s\n";
  EXPECT_LT(megabytes * 1024 / static_cast<double>(hosts), 600);
}

TEST(SoakRecord, KeepsTheFirstEvidenceWithTheFewestSuspectsAcrossALaunch) {
  const Component gpu{.kind = ComponentKind::gpu, .index = 3};
  Record first{gpu, eight_hours, {}};
  first.end_round(Seconds{5});
  EXPECT_TRUE(first.take_checkpoint());
  first.end_round(Seconds{10});
  EXPECT_FALSE(first.take_checkpoint());
  first.note_wrong(WrongData{"in an all-reduce"});
  first.note_wrong(WrongData{"in a copy", {"gpu3", "numa0"}});
  EXPECT_TRUE(first.take_checkpoint());
  Record second{gpu, eight_hours, first.details()};
  second.note_wrong(WrongData{"in an all-reduce"});
  EXPECT_EQ(second.wrong()->suspects, (std::vector<std::string>{"gpu3", "numa0"}));
  second.note_wrong(WrongData{"in a product", {"gpu3"}});
  EXPECT_EQ(second.wrong()->suspects, std::vector<std::string>{"gpu3"});
}

TEST(SoakLink, IsTheSlowestThatLastedOnceItHadWoken) {
  suites::soak::SlowestLink link;
  const auto read = [&](PcieLink state, int times) {
    while (times-- > 0) link.add(state);
    return link.get()->text();
  };
  read({1, 16}, 3);
  EXPECT_EQ(read({5, 16}, 20), "Gen5 x16");
  EXPECT_EQ(read({1, 1}, 1), "Gen5 x16");
  EXPECT_EQ(read({5, 4}, 2), "Gen5 x4");
  EXPECT_EQ(read({5, 16}, 100), "Gen5 x4");
}

}  // namespace
}  // namespace shakedown
