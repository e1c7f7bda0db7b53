#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "judge/expectations.hpp"
#include "judge/order_names.hpp"
#include "judge/repeated_keys.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown::order_test {
namespace {

using judge::expand_host_lists;
using judge::extend_expectations;
using judge::find_repeated_keys;

JsonText file(const std::string& text) { return judge::read_expectations(text, "order.json"); }
JsonText platform(const std::string& name) {
  return file(read_file("results/platforms/" + name + ".json", MiB));
}
judge::Expectations parse(const JsonText& json) { return judge::parse_expectations(json, "order.json"); }

std::string refusal_of(const std::string& text) {
  try {
    file(text);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(OrderFile, RefusesABadValueAndNamesIt) {
  for (const auto& [text, cause] :
       {std::pair{R"({"driver": 580.65})", "\"driver\" is wrong"},
        {R"({"floors": [{"match": "*", "min": 1, "keeps_rating": "yes"}]})", "true or false"},
        {R"({"vbios": []})", "\"vbios\" is wrong"},
        {R"({"nic_firmware": ["28", " "]})", "\"nic_firmware\" is wrong"},
        {R"({"driver": {"is": "580"}})", "\"driver\" is wrong"},
        {R"({"gpu_memory_gib": 85017493504})", "\"gpu_memory_gib\" is wrong"},
        {R"({"host_memory_gib": "2T"})", "\"host_memory_gib\" is wrong"},
        {R"({"cores_per_host": 1.5})", "whole number"},
        {R"({"host_names": [7]})", "\"host_names\" is wrong"},
        {R"({"host_names": ["a[1-3]", "A2"]})", "A2 twice"},
        {R"({"host_names": "a[1-4000000000]"})", "more than 100000"},
        {R"({"hostnames": ["a"]})", "docs/order.md"},
        {"[]", "docs/order.md"}})
    EXPECT_PRED2(says, refusal_of(text), cause);
  for (const char* list : {"a[3-1]", "a[1-2", "a]", "a[]", "a[1-2-3]", "a[x]", "a,,b", "a b", "a[[1]]"})
    EXPECT_PRED2(says, refusal_of(fmt::format(R"({{"host_names": "{}"}})", list)), "no list of hosts");
}

TEST(OrderFile, NamesARepeatedKeyAtAnyDepth) {
  EXPECT_EQ(find_repeated_keys(R"({"hosts": 64, "hosts": 3, "hosts": 2})"), Lines{"hosts"});
  EXPECT_EQ(
      find_repeated_keys(R"({"a": {"b": 1, "\u0062": 2}, "floors": [{"min": 1}, 7, {"min": 1, "min": 2}]})"),
      (Lines{"a.b", "floors[2].min"}));
  EXPECT_EQ(find_repeated_keys(R"({"a": {"a": 1}, "b": {"a": "\"a\": 1"}})"), Lines{});
}

TEST(OrderFile, FindsTheOneRepeatedKeyOfARandomDocument) {
  std::mt19937 random{13};
  for (int round = 0; round < 200; ++round) {
    std::string text = R"({"x": 1, "y": [], "x": 2})";
    std::string path = ".x";
    for (auto depth = random() % 8; depth > 0; --depth) {
      const bool in_array = random() % 2 == 0;
      const auto place = random() % 4;
      std::string before;
      for (std::size_t at = 0; at < place; ++at)
        before += (in_array ? "" : fmt::format("\"k{}\": ", at)) +
                  (random() % 2 == 0 ? "{\"x\": [1]}, " : "null, ");
      text = in_array ? fmt::format("[{}{}]", before, text) : fmt::format("{{{}\"x\": {}}}", before, text);
      path.insert(0, in_array ? fmt::format("[{}]", place) : ".x");
    }
    EXPECT_EQ(find_repeated_keys(text), Lines{path.substr(path.starts_with('.') ? 1 : 0)}) << text;
  }
}

TEST(OrderFile, ARepeatedKeyWarnsInTheReportWhicheverFileHasIt) {
  const Inspected seen = Fleet{3, 1}.inspect(R"({"hosts": 64, "hosts": 3})");
  EXPECT_EQ(seen.findings, Lines{"warn setup"});
  EXPECT_PRED2(says, seen.message(), "order.json repeats the key \"hosts\"");
  const JsonText both = extend_expectations(file(R"({"limits": {"link_fail": 0.1, "link_fail": 0.9}})"),
                                            file(R"({"extends": "base.json", "nvlinks": 18, "nvlinks": 0})"));
  ASSERT_EQ(parse(both).warnings.size(), 2U);
  EXPECT_PRED2(says, parse(both).warnings[0], "limits.link_fail");
}

TEST(OrderFile, CreditsEachFloorToTheFileThatStatesIt) {
  const auto last_sources = [](const JsonText& json, std::size_t count) {
    Lines sources;
    for (const judge::Floor& floor : parse(json).floors) sources.push_back(floor.source);
    return Lines{sources.end() - static_cast<std::ptrdiff_t>(count), sources.end()};
  };
  const std::string floor = R"("floors": [{"match": "gemm/*", "min": 1}])";
  const std::string published = parse(platform("hgx-h100")).floors.back().source;
  const JsonText site =
      extend_expectations(platform("hgx-h100"), file(R"({"extends": "hgx-h100", )" + floor + "}"));
  EXPECT_EQ(last_sources(site, 2), (Lines{published, ""}));
  const JsonText rack =
      extend_expectations(site, file(R"({"extends": "site.json", "name": "rack 4", )" + floor + "}"));
  EXPECT_EQ(last_sources(rack, 3), (Lines{published, "site.json", "rack 4"}));
  const JsonText named = file(R"({"name": "last year's run", )" + floor + "}");
  EXPECT_EQ(last_sources(named, 1), Lines{"last year's run"});
  EXPECT_EQ(last_sources(extend_expectations(named, file(R"({"extends": "old.json", )" + floor + "}")), 2),
            (Lines{"last year's run", ""}));
  // As the first release stored a merged file.
  EXPECT_EQ(
      last_sources(JsonText::from_text(R"({"extends": "hgx-h100", "name": "hgx-h100", )" + floor + "}"), 1),
      Lines{""});
}

TEST(OrderNames, AModelMatchesByWholeWordsInAnyCase) {
  for (const char* ordered : {"H100", "h100", "H100 80gb", "NVIDIA H100 80GB HBM3"})
    EXPECT_TRUE(judge::is_ordered_model(ordered, "NVIDIA H100 80GB HBM3")) << ordered;
  for (const char* ordered : {"H10", "100", "H100 NVL", "-"})
    EXPECT_FALSE(judge::is_ordered_model(ordered, "NVIDIA H100 80GB HBM3")) << ordered;
  EXPECT_TRUE(judge::is_ordered_model(parse(platform("hgx-a100")).gpu_model, "NVIDIA A100-SXM4-80GB"));
  EXPECT_TRUE(judge::is_ordered_model(parse(platform("hgx-h100")).gpu_model, "NVIDIA H100 80GB HBM3"));
  EXPECT_TRUE(judge::is_ordered_model(parse(platform("hgx-h200")).gpu_model, "NVIDIA H200"));
  EXPECT_FALSE(judge::is_ordered_model(parse(platform("hgx-h200")).gpu_model, "NVIDIA GH200 480GB"));
}

TEST(OrderNames, HostListsReadAsSlurmWritesThem) {
  EXPECT_EQ(expand_host_lists({"login, n[08-10,7]", "r[1-2]g[9-10].ib"}, ""),
            (Lines{"login", "n08", "n09", "n10", "n7", "r1g9.ib", "r1g10.ib", "r2g9.ib", "r2g10.ib"}));
}

TEST(OrderNames, AnyTextIsRefusedOrGivesNamesThatReadBackAsThemselves) {
  std::mt19937 random{13};
  const Lines pieces{"n", "[", "]", ",", "-", "0", "12", "[1-3]", "[08,10]", ".", " "};
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string list;
    for (auto length = 1 + random() % 6; length > 0; --length) list += pieces[random() % pieces.size()];
    Lines names;
    try {
      names = expand_host_lists({list}, "");
    } catch (const UsageError&) {
      continue;
    }
    ++accepted;
    ASSERT_EQ(expand_host_lists({join(names)}, ""), names) << list;
    Lines shuffled = names;
    std::shuffle(shuffled.begin(), shuffled.end(), random);
    shuffled.pop_back();
    const judge::RollCall roll = judge::call_roll(names, shuffled);
    EXPECT_TRUE(roll.missing.size() == 1 && roll.unexpected.empty()) << list;
  }
  EXPECT_GT(accepted, 200);
}

TEST(OrderNames, ShortAndQualifiedNamesMatchOneToOne) {
  const judge::RollCall roll = judge::call_roll({"n1", "N2.example.org", "n3.a", "n4.a", "n4.b", "n5"},
                                                {"n1.example.org", "n2", "n3.b", "n4", "n4.a", "n50", "n1"});
  EXPECT_EQ(roll.missing, (Lines{"n3.a", "n5"}));
  EXPECT_EQ(roll.unexpected, (std::vector<std::size_t>{0, 2, 5}));
}

}  // namespace
}  // namespace shakedown::order_test
