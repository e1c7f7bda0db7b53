#include <gtest/gtest.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/text.hpp"
#include "report/compare.hpp"
#include "report/formats.hpp"
#include "report/text.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

// Hosts a, b and c, with a rail test between a and b that nothing was held to.
JudgedRun fleet() {
  JudgedRun judged{.run = {.took = Seconds{1}}, .judgement = {.verdict = Verdict::pass}};
  for (const char* name : {"a", "b", "c"}) {
    judged.run.inventory.hosts.push_back({.name = name});
    judged.judgement.hosts.push_back(Verdict::pass);
  }
  const shakedown::Test test{.suite = "rails", .name = "rail2", .unit = "GB/s", .metric = "rails/sendrecv"};
  judged.run.tasks.push_back({.test = std::make_shared<const shakedown::Test>(test), .hosts = {0, 1}});
  judged.run.results.push_back({.status = Status::measured, .value = 45});
  return judged;
}

Check check_of(std::string name, Against against, double margin, Bytes bytes = 0) {
  return {.name = std::move(name),
          .against = against,
          .bytes = bytes,
          .limit = 40,
          .unit = "GB/s",
          .source = "the order",
          .count = 3,
          .worst = 40 * (1 + margin),
          .where = "b nic2",
          .margin = margin,
          .outcome = margin < 0 ? Outcome::fail : Outcome::pass};
}

JudgedRun checked_fleet() {
  JudgedRun judged = fleet();
  judged.judgement.checks = {check_of("rails/sendrecv", Against::rated, 0.5, MiB),
                             check_of("rails/sendrecv", Against::floor, 0.125, MiB)};
  judged.judgement.tightest = {{.check = 1, .margin = 0.125F}};
  judged.judgement.not_checked = {{"copy", "not chosen"}, {"NICs", "none found"}, {"gemm", "not chosen"}};
  judged.judgement.scope = "only the suite rails";
  return judged;
}

JudgedRun with_slow_rail(const std::string& name = "nic2") {
  JudgedRun judged = fleet();
  judged.judgement.verdict = Verdict::fail;
  judged.judgement.findings = {{.severity = Severity::fail,
                                .kind = Kind::slow,
                                .message = "half speed",
                                .fix = "check its switch",
                                .results = {0},
                                .component = FabricComponent{ComponentKind::rail, name},
                                .hosts = {0, 1}}};
  return judged;
}

std::string as(std::string_view format, const JudgedRun& judged) {
  std::ostringstream out;
  find_format(format).write(out, judged.run, judged.judgement);
  return out.str();
}

std::string as_text_of_one_host(const JudgedRun& judged) {
  std::ostringstream out;
  write_host_text(out, judged.run, judged.judgement, "b");
  return out.str();
}

// The lines that hold `part`, with each run of spaces as one.
std::vector<std::string> lines_with(const std::string& text, std::string_view part) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (line.find(part) == std::string_view::npos) continue;
    std::string& kept = lines.emplace_back(trim(line));
    kept.erase(
        std::unique(kept.begin(), kept.end(), [](char one, char next) { return one == ' ' && next == ' '; }),
        kept.end());
  }
  return lines;
}

using Lines = std::vector<std::string>;

TEST(Checks, JsonGivesEachCheckAndEachResultsTightest) {
  const Json report = Json::parse(as("json", checked_fleet()));
  EXPECT_EQ(report["checks"][1],
            Json::parse(R"({"name": "rails/sendrecv", "against": "floor", "bytes": 1048576,
      "limit": 40, "only_warns": false, "unit": "GB/s", "source": "the order", "count": 3, "worst": 45,
      "where": "b nic2", "margin": 0.125, "outcome": "pass"})"));
  EXPECT_EQ(report["not_checked"][1], (Json{{"what", "NICs"}, {"reason", "none found"}}));
  EXPECT_EQ(report["scope"], "only the suite rails");
  EXPECT_EQ(report["results"][0]["check"], 1);
  EXPECT_EQ(report["results"][0]["margin"], 0.125);
}

TEST(Checks, AResultThatWasHeldToNothingHasNoCheck) {
  JudgedRun judged = fleet();
  for (const std::size_t entries : {0U, 1U}) {
    judged.judgement.tightest.resize(entries);
    const Json result = Json::parse(as("json", judged))["results"][0];
    EXPECT_TRUE(result.at("check").is_null() && result.at("margin").is_null());
    EXPECT_FALSE(result.contains("role_values"));
    EXPECT_TRUE(as("csv", judged).ends_with(",pass,measured,,,,,,,\r\n"));
  }
}

TEST(Checks, FiguresThatAreNotFiniteStayOutOfJsonAndCsv) {
  JudgedRun judged = checked_fleet();
  judged.run.results[0].role_values = {45, NAN};
  judged.judgement.tightest[0].margin = INFINITY;
  judged.judgement.checks[1].margin = INFINITY;
  const Json report = Json::parse(as("json", judged));
  EXPECT_EQ(report["results"][0]["role_values"], Json::parse("[45, null]"));
  EXPECT_TRUE(report["results"][0]["margin"].is_null() && report["checks"][1]["margin"].is_null());
  EXPECT_EQ((as("csv", judged) + as("checks-csv", judged)).find("inf"), std::string::npos);
}

TEST(Checks, TextShowsAPassingMetricOnceByItsTightestCheck) {
  EXPECT_EQ(lines_with(as_text_of_one_host(checked_fleet()), "rails/sendrecv"),
            Lines{"ok rails/sendrecv 1MiB 40 GB/s 45 GB/s +12.5% b nic2 floor: the order"});
}

TEST(Checks, TextShowsEveryStandardThatWasMissedAndFoldsItsSweep) {
  JudgedRun judged = fleet();
  judged.judgement.checks = {
      check_of("x/y", Against::peers, -0.1, KiB), check_of("x/y", Against::peers, -0.5, MiB),
      check_of("x/y", Against::peers, -0.2, GiB), check_of("x/y", Against::rated, 0.1, GiB),
      check_of("x/y", Against::floor, -0.25, GiB)};
  EXPECT_EQ(lines_with(as_text_of_one_host(judged), "x/y"),
            (Lines{"FAIL x/y 1MiB (+2 sizes) 40 GB/s 20 GB/s -50.0% b nic2 peers: the order",
                   "FAIL x/y 1GiB 40 GB/s 30 GB/s -25.0% b nic2 floor: the order"}));
  EXPECT_EQ(lines_with(as("text", judged), "x/y"),
            (Lines{"ok x/y 1GiB 40 GB/s 44 GB/s +10.0% b nic2 rated: the order",
                   "FAIL x/y 1MiB (+2) 40 GB/s 20 GB/s -50.0% b nic2 peers: the order",
                   "FAIL x/y 1GiB 40 GB/s 30 GB/s -25.0% b nic2 floor: the order"}));
}

TEST(Checks, AFailureIsShownHoweverManyChecksPass) {
  JudgedRun judged = fleet();
  for (int metric = 0; metric < 5000; ++metric)
    judged.judgement.checks.push_back(check_of("good/" + std::to_string(metric), Against::peers, 0.1));
  judged.judgement.checks.push_back(check_of("bad/last", Against::peers, -0.1));
  EXPECT_EQ(lines_with(as("text", judged), "bad/last").size(), 1U);
  EXPECT_EQ(lines_with(as("text", judged), "good/").size(), 1U);
  EXPECT_EQ(lines_with(as_text_of_one_host(judged), "bad/last").size(), 1U);
  EXPECT_LT(lines_with(as_text_of_one_host(judged), "good/").size(), 300U);
  EXPECT_FALSE(lines_with(as("html", judged), "bad/last").empty());
}

TEST(Checks, WhatWasNotCheckedIsGroupedByReasonAndWrapped) {
  JudgedRun judged = checked_fleet();
  EXPECT_EQ(lines_with(as("text", judged), "not chosen"), Lines{"not chosen: copy, gemm"});
  for (int metric = 0; metric < 40; ++metric)
    judged.judgement.not_checked.push_back({"arrays/" + std::to_string(metric), "no peers"});
  EXPECT_EQ(lines_with(as("text", judged), "no peers"), Lines{"no peers: 40 kinds of arrays test"});
  for (int check = 0; check < 40; ++check)
    judged.judgement.not_checked.push_back({"counter " + std::to_string(check), "unreadable"});
  const std::string text = as_text_of_one_host(judged);
  EXPECT_EQ(lines_with(text, "no peers"), Lines{"no peers: 40 kinds of arrays test"});
  EXPECT_EQ(lines_with(text, "counter 39").size(), 1U);
  for (const std::string& line : lines_with(text, "counter ")) EXPECT_LE(line.size(), page_width);
}

TEST(Checks, TheVerdictSaysWhyARunIsIncompleteThoughEveryHostPasses) {
  JudgedRun judged = fleet();
  judged.judgement.verdict = Verdict::incomplete;
  EXPECT_TRUE(as("text", judged).ends_with("3 of 3; some tests between them were not measured.\n"));
}

TEST(Checks, TheVerdictStatesItsScope) {
  EXPECT_TRUE(as("text", fleet()).ends_with("\nVerdict: PASS. Hosts that pass: 3 of 3.\n"));
  EXPECT_TRUE(as("text", checked_fleet())
                  .ends_with("\nVerdict: PASS. Hosts that pass: 3 of 3. Scope: only the suite rails.\n"));
  for (const char* format : {"html", "junit", "checks-csv"})
    EXPECT_FALSE(lines_with(as(format, checked_fleet()), "only the suite rails").empty()) << format;
}

TEST(Checks, CsvHasARowForEachCheckAndEachOmission) {
  const std::string table = as("checks-csv", checked_fleet());
  EXPECT_EQ(lines_with(table, "floor"),
            Lines{"rails/sendrecv,pass,floor,1048576,40,GB/s,false,the order,3,45,b nic2,0.125,,pass,"
                  "only the suite rails,measured"});
  const Lines rows = lines_with(table, ",");
  EXPECT_EQ(rows.size(), 6U);
  for (const std::string& row : rows) EXPECT_EQ(split(row, ',').size(), split(rows[0], ',').size()) << row;
  EXPECT_TRUE(as("csv", checked_fleet()).ends_with(",measured,floor,40,the order,0.125,,,\r\n"));
}

TEST(Checks, UsersTextStaysText) {
  JudgedRun judged = checked_fleet();
  const std::string hostile = "=<img>\nx";
  Check& check = judged.judgement.checks[1];
  check.name = check.unit = check.source = check.where = judged.judgement.scope = hostile;
  judged.judgement.not_checked = {{hostile, hostile}};
  judged.judgement.findings = with_slow_rail(hostile).judgement.findings;
  for (const char* format : {"html", "junit"})
    EXPECT_EQ(as(format, judged).find("<img>"), std::string::npos) << format;
  for (const char* format : {"text", "drain", "reason", "prometheus"})
    EXPECT_EQ(as(format, judged).find(hostile), std::string::npos) << format;
  for (const char* format : {"csv", "checks-csv"})
    EXPECT_EQ(as(format, judged).find("\"="), std::string::npos) << format;
}

TEST(FaultBetweenHosts, IsShownByItsComponentAndHosts) {
  for (const char* format : {"text", "html", "csv", "junit", "drain"}) {
    const std::string report = as(format, with_slow_rail());
    EXPECT_FALSE(lines_with(report, "rail nic2").empty()) << format;
    EXPECT_FALSE(lines_with(report, "a, b").empty()) << format;
  }
  EXPECT_EQ(as("reason", with_slow_rail()), "shakedown: fail: rail nic2 slow: half speed\n");
  EXPECT_TRUE(as("text", with_slow_rail())
                  .ends_with("Verdict: FAIL. Hosts that pass: 3 of 3; failed between hosts: rail nic2.\n"));
  const Json finding = Json::parse(as("json", with_slow_rail()))["findings"][0];
  EXPECT_TRUE(finding.at("host").is_null());
  EXPECT_EQ(finding["component"], (Json{{"kind", "rail"}, {"name", "nic2"}}));
  EXPECT_EQ(finding["hosts"], Json::array({"a", "b"}));
}

TEST(FaultBetweenHosts, HasSeriesForItsComponentAndEachOfItsHosts) {
  const Lines series =
      lines_with(as("prometheus", with_slow_rail()), R"(component_kind="rail",component="nic2"} 1)");
  ASSERT_EQ(series.size(), 3U);
  EXPECT_TRUE(series[0].starts_with(R"(shakedown_findings{source="measured",host="",)"));
  EXPECT_TRUE(series[2].starts_with(R"(shakedown_host_affected{source="measured",host="b",)"));
}

TEST(FaultBetweenHosts, DrainsNobodyAndFailsNoHostsTestSuite) {
  EXPECT_EQ(lines_with(as("drain", with_slow_rail()), "scontrol"), Lines{});
  const Lines suites = lines_with(as("junit", with_slow_rail()), "<testsuite ");
  ASSERT_EQ(suites.size(), 4U);
  for (const std::string& suite : suites)
    EXPECT_EQ(lines_with(suite, R"(failures="0")").size(), lines_with(suite, "shakedown").empty() ? 1U : 0U)
        << suite;
  EXPECT_EQ(lines_with(as("junit", with_slow_rail()), "rail2 on a with b").size(), 1U);
}

TEST(FaultBetweenHosts, ShowsOnlyInTheReportsOfTheHostsThatItAffects) {
  const JudgedRun judged = with_slow_rail();
  for (const std::string host : {"b", "c"}) {
    std::ostringstream out;
    write_host_text(out, judged.run, judged.judgement, host);
    EXPECT_EQ(lines_with(out.str(), "half speed").size(), host == "b" ? 1U : 0U);
  }
}

TEST(FaultBetweenHosts, IsFollowedFromRunToRunByItsComponent) {
  EXPECT_EQ(compare(with_slow_rail(), with_slow_rail()).remaining,
            Lines{"rail nic2: slow: half speed; affects a, b"});
  const Comparison moved = compare(with_slow_rail(), with_slow_rail("nic3"));
  EXPECT_EQ(moved.new_failures.size(), 1U);
  EXPECT_EQ(moved.cleared.size(), 1U);
}

TEST(FaultBetweenHosts, RemainsWhenOnlyTheNumberOfItsHostsChanges) {
  const auto among = [](const char* name) {
    JudgedRun judged = with_slow_rail();
    judged.judgement.findings[0].component = {ComponentKind::path, name};
    return judged;
  };
  EXPECT_EQ(compare(among("among 40 hosts"), among("among 39 hosts")).remaining,
            Lines{"paths among 39 hosts: slow: half speed; affects a, b"});
}

TEST(FaultBetweenHosts, IsNotClearedByARunWithoutOneOfItsHosts) {
  JudgedRun before = with_slow_rail();
  before.judgement.findings[0].hosts = {0, 1, 2};
  JudgedRun after = fleet();
  after.run.inventory.hosts.pop_back();
  EXPECT_EQ(compare(before, after).not_rechecked.size(), 1U);
}

}  // namespace
}  // namespace shakedown::report
