#include <gtest/gtest.h>

#include <cfenv>
#include <random>

#include "core/error.hpp"
#include "judge/signoff.hpp"
#include "judged_fleet.hpp"
#include "kernels/screen_work.hpp"
#include "model/screen_readings.hpp"
#include "suites/screen/flip.hpp"
#include "suites/screen/memory_screen.hpp"
#include "suites/screen/reference.hpp"
#include "suites/screen/screen.hpp"
#include "suites/screen/sm_verdict.hpp"

namespace shakedown::screen {
namespace {

using fleets::Fleet;
using fleets::Judged;
using fleets::Places;

constexpr Digests right{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};

// Its SMs are numbered 0, 2, 4 and so on.
struct Chip {
  explicit Chip(int sms) {
    for (int sm = 0; sm < 2 * sms; sm += 2) exact.push_back({sm, sm, right});
    at_length = exact;
  }
  SmVerdict verdict() const { return judge_sms(exact, right, at_length); }

  std::vector<SmRecord> exact;
  std::vector<SmRecord> at_length;
};

std::uint64_t& digest(SmRecord& record, Unit unit) {
  return record.digests.at(static_cast<std::size_t>(unit));
}

TEST(SmVerdicts, NameAnyOneWrongDigestBySmAndUnit) {
  std::mt19937 random{1};
  for (int trial = 0; trial < 200; ++trial) {
    Chip chip{3 + static_cast<int>(random() % 30)};
    ASSERT_EQ(chip.verdict().wrong, "");
    SmRecord& record = (trial % 2 == 0 ? chip.exact : chip.at_length).at(random() % chip.exact.size());
    const auto unit = static_cast<Unit>(random() % unit_count);
    digest(record, unit) ^= 1ULL << random() % 64;
    ASSERT_EQ(chip.verdict().wrong,
              "SM " + std::to_string(record.last_sm) + " gives wrong results in " + name_of(unit));
  }
}

TEST(SmVerdicts, LetTheHostOutvoteEverySm) {
  Chip chip{3};
  for (SmRecord& record : chip.exact) digest(record, Unit::fp64) = digest(record, Unit::atomics) = 99;
  EXPECT_EQ(chip.verdict().wrong, "SMs 0,2,4 give wrong results in fp64, atomics");
}

TEST(SmVerdicts, BlameNoSmWithoutAMajorityButDoNotPass) {
  Chip chip{2};
  digest(chip.at_length[1], Unit::special) = 99;
  EXPECT_EQ(chip.verdict().wrong, "the SMs disagree in special, with no majority");
}

TEST(SmVerdicts, ExcuseNoUnitButAnAbsentFp8) {
  for (const Unit unit : {Unit::tensor_fp8, Unit::tensor_int8}) {
    Chip chip{4};
    for (auto* records : {&chip.exact, &chip.at_length}) {
      for (SmRecord& record : *records) digest(record, unit) = 0;
    }
    EXPECT_EQ(chip.verdict().wrong.empty(), unit == Unit::tensor_fp8);
  }
}

TEST(SmVerdicts, CountOnlySmsThatDidAllOfBothKindsOfWork) {
  Chip chip{5};
  chip.exact[0] = chip.exact[1];   // Two blocks ran on one SM.
  chip.at_length[4].first_sm = 6;  // This one was moved.
  EXPECT_EQ(chip.verdict().reached, (std::vector{2, 4, 6}));
  EXPECT_EQ(chip.verdict().wrong, "");
}

TEST(ScreenWork, GivesEachUnitAndSeedItsOwnDigest) {
  std::set<std::uint64_t> digests;
  for (const std::uint64_t seed : {1U, 2U}) {
    for (const auto one : digests_on_host({.seed = seed, .steps = 2, .exact = true, .shared_words = 512}))
      digests.insert(one);
  }
  EXPECT_EQ(digests.size(), 2 * unit_count);
}

TEST(ScreenWork, GivesTheSameDigestsWhateverModeTheCpuWasLeftIn) {
  const Work work{.seed = 1, .steps = 8, .exact = true, .shared_words = 512};
  const Digests usual = digests_on_host(work);
  std::fesetround(FE_TOWARDZERO);
#ifdef __SSE__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);  // Subnormals become zero.
#endif
  const Digests in_other_mode = digests_on_host(work);
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(in_other_mode, usual);
}

// An infinity or a NaN would give the same sum whatever else went wrong.
template <Unit unit>
void expect_finite_operands_of_every_size() {
  constexpr Format format = format_of(unit);
  const Work work{.seed = 1, .steps = 20'000};
  Lane lane{work, unit, 0};
  TensorOperands<unit> operands{work, 0};
  std::set<Word> exponents;
  for (unsigned step = 0; step < work.steps; ++step) {
    const Fragments fragments = operands.next(lane);
    for (const Word word : {fragments.a[0], fragments.b[1]})
      exponents.insert((word & 0x7fffffffU) >> (32 - format.bits + format.mantissa_bits));
    ASSERT_LT(std::abs(bits_as<float>(fragments.c[0])), 0x1p120F);
  }
  EXPECT_EQ(*exponents.begin(), format.lowest_exponent);
  EXPECT_EQ(*exponents.rbegin(), format.highest_exponent);
  EXPECT_LE(format.highest_exponent, 2 * format.bias);
  EXPECT_LT(2 * (format.highest_exponent - format.bias + 1) + 6, 128U);
}

TEST(ScreenWork, GivesTheTensorCoresFiniteOperandsOfEverySize) {
  expect_finite_operands_of_every_size<Unit::tensor_fp16>();
  expect_finite_operands_of_every_size<Unit::tensor_bf16>();
  expect_finite_operands_of_every_size<Unit::tensor_tf32>();
  expect_finite_operands_of_every_size<Unit::tensor_fp8>();
}

TEST(MemoryScreen, TakesNearlyAllUnlessOthersNeedIt) {
  for (const Bytes free : {4 * GiB + 7, 79 * GiB, 186 * GiB}) {
    for (const MemoryKind kind : {MemoryKind::own, MemoryKind::coherent}) {
      EXPECT_GE(bytes_to_screen(free, kind, {}), free / 100 * 95);
      EXPECT_LE(bytes_to_screen(free, kind, {}), free - 100 * MiB);
      EXPECT_EQ(bytes_to_screen(free, kind, {}) % 16, 0U);
    }
    EXPECT_LE(bytes_to_screen(free, MemoryKind::integrated, {}), free / 2);
    EXPECT_LE(bytes_to_screen(free, MemoryKind::own, {.in_service = true}), std::min(free / 2, 4 * GiB));
    EXPECT_EQ(bytes_to_screen(free, MemoryKind::own, {.sizes = {4097}}), 4096U);
    EXPECT_EQ(bytes_to_screen(free, MemoryKind::own, {.sizes = {1}}), 16U);
  }
}

TEST(MemoryScreen, EachTestAloneShowsAStuckBitAndAStuckAddressLine) {
  for (const auto& patterns : {patterns_to_time_writes, patterns_to_time_reads}) {
    const MemoryPattern& first = patterns[0].pattern;
    for (std::uint64_t line = 1; line < 1ULL << 36U; line *= 2) {
      EXPECT_EQ(first.word(line), ~patterns[1].pattern.word(line));
      EXPECT_NE(first.word(5), first.word(5 ^ line));
    }
  }
}

TEST(MemoryScreen, NamesTheFirstWrongWordAndCountsTheRest) {
  const std::string one = describe({1, 64 * 512 + 3, 8}, patterns_to_time_writes[0], GiB);
  EXPECT_TRUE(one.starts_with("bit 3 is wrong in the word at address 0x1000 ")) << one;
  EXPECT_TRUE(one.ends_with("its own address (0x0000000000001000)")) << one;
  const std::string many = describe({1'000'123, 0, 0xff}, patterns_to_time_reads[3], GiB);
  EXPECT_TRUE(many.ends_with("at least 1000000 words are wrong, in the bits 0x00000000000000ff")) << many;
}

TEST(TestFlip, TakesEachUnitAndAnyWordAndRefusesTheRest) {
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    const Flip flip = parse_flip(std::string{unit_names.at(unit)} + ":131");
    EXPECT_EQ(std::tuple(flip.in_sm.unit, flip.in_sm.sm, flip.word),
              std::tuple(static_cast<Unit>(unit), 131, no_word));
  }
  EXPECT_EQ(parse_flip("memory:4096").word, 512U);
  EXPECT_EQ(parse_flip("Memory:0x1000000000").word, 1ULL << 33U);
  EXPECT_EQ(parse_flip("memory:0").in_sm.sm, -1);
  for (const char* text : {":", "fp32", "fp32:", "fp32:-1", "fp32:1:2", "fp33:1", "fp32:99999999999",
                           "memory:7", "memory:0x", "memory:-8", "memory:99999999999999999999999"})
    EXPECT_THROW(parse_flip(text), UsageError) << text;
}

// Each GPU reports what `change` leaves of a healthy one's readings.
Fleet screened(int hosts, int gpus,
               const std::function<void(std::size_t, int, ScreenReadings&)>& change = {}) {
  Fleet fleet{hosts, gpus, {"screen"}};
  fleet.faults = {[=](const Run& run, const Task& task, Result& result) {
    if (task.test->metric == sm_screen_metric)
      result.value = run.inventory.hosts[task.hosts.front()].gpus[0].sm_count;
    ScreenReadings readings{.digests = {{"fp32", "a"}, {"special", "b"}}};
    if (task.test->metric != sm_screen_metric) readings.checked_bytes = 78 * GiB;
    if (change) change(task.hosts.front(), task.test->gpus.front(), readings);
    result.details = details_of(readings);
  }};
  return fleet;
}

void differ_on_last_host_gpu0(std::size_t host, int gpu, ScreenReadings& readings) {
  if (host == 1 && gpu == 0) readings.digests["special"] = "c";
}

TEST(ScreenJudge, PassesAHealthyFleetWithEveryCheckOnRecord) {
  const Judged judged{screened(2, 4)};
  EXPECT_TRUE(judged.is_clean()) << judged.text();
  for (const char* name :
       {"SM results", "SM results across GPUs", "SM count", "SMs reached", "GPU memory contents",
        "share of GPU memory screened", "screen/memory/read", "screen/memory/write"}) {
    const auto check = std::ranges::find(judged.judgement.checks, name, &Check::name);
    ASSERT_NE(check, judged.judgement.checks.end()) << name;
    EXPECT_EQ(check->count, 8U) << name;
  }
  EXPECT_FALSE(judged.lists_unchecked("screen/sms"));
}

TEST(ScreenJudge, FailsTheGpuWhoseDigestsDifferFromMost) {
  const Judged judged{screened(3, 1, differ_on_last_host_gpu0)};
  EXPECT_EQ(judged.failures, Places{"node2 gpu0 corrupt"});
  EXPECT_EQ(judged.hosts, "PFP");
  EXPECT_TRUE(judged.says("other results in special than"));
}

TEST(ScreenJudge, PassesNeitherOfTwoHostsThatDisagreeAndDrainsNeither) {
  const Judged judged{screened(2, 1, differ_on_last_host_gpu0)};
  EXPECT_EQ(judged.judgement.verdict, Verdict::fail);
  EXPECT_EQ(judged.hosts, "II");
  EXPECT_TRUE(judged.says("no majority"));
}

TEST(ScreenJudge, FailsAHostWhoseTwoGpusDisagree) {
  const Judged judged{screened(1, 2, [](std::size_t, int gpu, ScreenReadings& readings) {
    readings.digests["fp32"] = std::to_string(gpu);
  })};
  EXPECT_EQ(judged.failures, Places{"node1 corrupt"});
}

TEST(ScreenJudge, ComparesDigestsOnlyWithinOneKindOfChip) {
  Fleet fleet = screened(3, 1, differ_on_last_host_gpu0);
  fleet.inventory.hosts[1].gpus[0].compute_capability = 100;
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{});
  EXPECT_TRUE(judged.lists_unchecked("SM results across GPUs"));
}

TEST(ScreenJudge, FailsAGpuWithFewerSmsThanItsPeersAndOnlyWarnsIfMostHaveFewer) {
  Fleet fleet = screened(2, 1);
  fleet.inventory.hosts[1].gpus[0].sm_count = 130;
  EXPECT_EQ(Judged{fleet}.failures, Places{"node2 gpu0 missing"});
  EXPECT_TRUE(Judged{fleet}.says("130 SMs, where others of its model have 132"));

  fleet = screened(3, 1);
  fleet.inventory.hosts[1].gpus[0].sm_count = 144;
  EXPECT_EQ(Judged{fleet}.failures, Places{});
  EXPECT_EQ(Judged{fleet}.warnings.size(), 2U);
}

TEST(ScreenJudge, DoesNotPassAGpuWithAnSmThatWasNotReached) {
  Fleet fleet = screened(1, 1);
  fleet.faults.push_back(fleets::slow(fleets::of_metric("screen/sms"), 131.0 / 132));
  EXPECT_EQ(Judged{fleet}.hosts, "I");
  EXPECT_TRUE(Judged{fleet}.says("131 of its 132 SMs"));
}

TEST(ScreenJudge, FailsSlowMemoryAloneOrAmongPeers) {
  for (const auto& [gpus, share] : {std::pair{1, 0.5}, {8, 0.9}}) {
    Fleet fleet = screened(1, gpus);
    fleet.faults.push_back(fleets::slow(fleets::through(0, 0, Resource::hbm), share));
    EXPECT_EQ(Judged{fleet}.failures, Places{"node1 gpu0 slow"});
  }
}

TEST(ScreenJudge, DoesNotJudgeTheSpeedOfAPassThatIsTooShortToTime) {
  Fleet fleet = screened(1, 8);
  fleet.options.sizes = {MiB};
  fleet.faults.push_back(fleets::slow(fleets::through(0, 0, Resource::hbm), 0.7));
  EXPECT_TRUE(Judged{fleet}.is_clean());
  EXPECT_TRUE(Judged{fleet}.lists_unchecked("screen/memory/read"));
}

TEST(ScreenJudge, SaysWhenMuchOfTheMemoryWasLeftOut) {
  Fleet fleet =
      screened(1, 1, [](std::size_t, int, ScreenReadings& readings) { readings.checked_bytes /= 20; });
  EXPECT_EQ(Judged{fleet}.warnings, Places{"node1 gpu0 setup"});
  fleet.options.in_service = true;
  EXPECT_TRUE(Judged{fleet}.is_clean());
  EXPECT_TRUE(Judged{fleet}.lists_unchecked("share of GPU memory screened"));
}

TEST(ScreenJudge, NeverPassesOrSignsOffARunWithAPlantedFault) {
  Fleet fleet = screened(2, 1);
  fleet.options.test_flip = "fp32:17";
  EXPECT_EQ(Judged{fleet}.hosts, "II");
  EXPECT_THROW(judge::join_runs({"run"}, [&](std::size_t) { return fleet.run(); }, {}), UsageError);

  fleet.faults.push_back(fleets::broken(fleets::of_metric("screen/sms"), Kind::corrupt));
  const Judged judged{fleet};
  EXPECT_TRUE(judged.says("planted a fault with --test-flip fp32:17"));
  EXPECT_FALSE(judged.says("replaced"));
  EXPECT_NE(judged.judgement.scope.find("--test-flip"), std::string::npos);
}

TEST(ScreenPlan, TakesThreeStepsAndUnderASecondForAnyNumberOfGpus) {
  const std::vector<Round> rounds = suites::screen_suite().plan_host(Fleet{1, 8}.inventory.hosts[0], {});
  ASSERT_EQ(rounds.size(), 3U);
  Seconds expected{0};
  for (const Round& round : rounds) {
    EXPECT_EQ(round.size(), 8U);
    expected += round.front().expected;
  }
  EXPECT_GT(expected, Seconds{0.4});
  EXPECT_LT(expected, Seconds{1});
}

}  // namespace
}  // namespace shakedown::screen
