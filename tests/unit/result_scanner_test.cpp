#include "journal/result_scanner.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "journal/writer.hpp"
#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

std::string line_written_for(const Result& result) {
  const auto directory = std::filesystem::path{testing::TempDir()} / ("scanner-" + std::to_string(getpid()));
  Journal journal{directory, {}};
  journal.record(
      journal.plan(
          {{.test = std::make_shared<const shakedown::Test>(shakedown::Test{.name = "copy"}), .hosts = {0}}}),
      result);
  std::ifstream file{directory / file_name};
  std::string last;
  for (std::string line; std::getline(file, line);) last = line;
  journal.discard();
  return last;
}

const Result ordinary{
    .status = Status::measured,
    .value = 55.25,
    .samples_s = {1.5e-7F, 2, 0.25F},
    .details = JsonText::from_text(R"({"a":[1,-2.5e+30,null,[]],"b":{"c":true,"d":"°C"}})")};

// If this fails, the journal's form has changed, and large reports have become several times slower.
TEST(ResultScanner, TakesWhatTheJournalWrites) {
  for (const Result& result : {ordinary, Result{.status = Status::not_applicable, .reason = "no fp8"}}) {
    const auto scanned = scan_result(line_written_for(result));
    ASSERT_TRUE(scanned);
    EXPECT_EQ(encode(scanned->second), encode(result));
  }
}

TEST(ResultScanner, AgreesWithTheGeneralParserOnEveryLineThatItTakes) {
  const std::string line = line_written_for(ordinary);
  const std::string_view letters = "0129-+.eE,:\"\\{}[] tn\x01\xff";
  std::mt19937 random{1};
  int taken = 0;
  for (int round = 0; round < 30'000; ++round) {
    std::string damaged = line;
    damaged.replace(random() % line.size(), random() % 3, random() % 3, letters[random() % letters.size()]);
    const auto scanned = scan_result(damaged);
    if (!scanned || damaged == line) continue;
    ++taken;
    ASSERT_TRUE(Json::accept(damaged)) << damaged;
    const Json record = Json::parse(damaged);
    ASSERT_EQ(record.at("task"), scanned->first) << damaged;
    ASSERT_EQ(encode(scanned->second), encode(decode<Result>(record))) << damaged;
  }
  EXPECT_GT(taken, 100);
}

}  // namespace
}  // namespace shakedown::journal
