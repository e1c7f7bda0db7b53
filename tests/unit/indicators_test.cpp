#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/indicators/parallel.hpp"
#include "suites/indicators/check.hpp"
#include "suites/indicators/serial.hpp"
#include "tests/unit/corpus.hpp"
#include "tests/unit/hard_series.hpp"

namespace shakedown::indicators {
namespace {

// Runs the GPU's passes on the CPU, with their threads in a random order.
struct ShuffledExecutor {
  std::mt19937_64 random;
  std::size_t most_rounds = 0;

  std::vector<std::size_t> order(std::size_t count) {
    std::vector<std::size_t> threads(count);
    std::iota(threads.begin(), threads.end(), 0);
    std::shuffle(threads.begin(), threads.end(), random);
    return threads;
  }
  template <typename Pass>
  void each(std::size_t count, const Pass& pass) {
    for (const std::size_t thread : order(count)) pass(thread);
  }
  template <typename Pass>
  void repair(std::size_t variants, std::size_t segments, const Pass& pass) {
    for (std::size_t variant = 0; variant < variants; ++variant) {
      for (std::size_t round = 0; round < segments; ++round) {
        bool broken = false;
        for (const std::size_t segment : order(segments)) broken |= pass.inspect(variant, segment);
        if (!broken) break;
        for (const std::size_t segment : order(segments)) pass.mend(variant, segment, round);
        most_rounds = std::max(most_rounds, round + 1);
      }
    }
  }
};

std::vector<double> poisoned(std::size_t bytes) {
  std::vector<double> block(bytes / sizeof(double) + 1);
  std::memset(block.data(), poison, bytes);
  return block;
}

// One family over one series.
struct Computation {
  Computation(Family computed, const std::vector<Bar>& input)
      : family{computed}, series{input}, bars{series.prices().bars}, block{poisoned(bytes())} {}

  std::size_t bytes() const { return Output::bytes(family, bars); }
  Output output() { return {family, block.data(), bars}; }
  double& at(std::size_t variant, std::size_t line, std::size_t bar) {
    return output()[variant].values[line * bars + bar];
  }
  void run_serially() { compute_serially(family, series.prices(), output()); }
  // Returns the rounds of repair that it took.
  std::size_t run_in_chunks(Chunking chunking, std::uint64_t seed = 1) {
    std::vector<double> scratch = poisoned(scratch_bytes(family, bars, chunking));
    ShuffledExecutor executor{std::mt19937_64{seed}};
    run_passes(executor, {family, bars, chunking, series.block().data(), block.data(), scratch.data()});
    return executor.most_rounds;
  }
  std::string complaint() {
    try {
      check_against_serial(family, series, output());
      return "";
    } catch (const WrongData& wrong) {
      return wrong.what();
    }
  }

  Family family;
  Series series;
  std::size_t bars;
  std::vector<double> block;
};

void expect_serial_answer(Family family, const std::vector<Bar>& bars, Chunking chunking,
                          std::uint64_t seed) {
  Computation computation{family, bars};
  computation.run_in_chunks(chunking, seed);
  EXPECT_EQ(computation.complaint(), "")
      << bars.size() << " bars, chunks of " << chunking.chunk_bars << ", " << chunking.warm_up_chunks
      << " to warm up, " << chunking.segments << " segments";
}

Chunking random_chunking(std::mt19937_64& random) {
  return {batch_bars * (1 + random() % 12), random() % 5, 1 + random() % 20};
}

TEST(ChunkedIndicators, GiveTheSerialAnswerForAnyLengthAndChunking) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    const std::vector<Bar> bars = random_walk(1 + random() % 1500, seed);
    for (const Family family : families) expect_serial_answer(family, bars, random_chunking(random), seed);
  }
}

TEST(ChunkedIndicators, GiveTheSerialAnswerOnHardSeries) {
  std::mt19937_64 random{1};
  for (const auto& [name, bars] : hard_series(2000)) {
    SCOPED_TRACE(name);
    for (const Family family : families) {
      expect_serial_answer(family, bars, random_chunking(random), 1);
      if (traits_of(family).follows_trend) expect_serial_answer(family, bars, chunking_of(family), 2);
    }
  }
}

TEST(ChunkedIndicators, GiveTheSerialAnswerWithFewerBarsThanAPeriod) {
  for (const std::size_t count : {1U, 2U, 7U, 9U, 10U, 11U, 20U, 21U, 32U, 33U, 199U, 200U, 201U}) {
    for (const Family family : families)
      expect_serial_answer(family, random_walk(count), chunking_of(family), 1);
  }
}

TEST(ChunkedIndicators, KeepKeltnerRightBeyondTheScansMemory) {
  std::vector<Bar> bars = random_walk(9000);
  bars[100] = {1e6, 1e6, 1e6};
  expect_serial_answer(Family::keltner, bars, chunking_of(Family::keltner), 1);
}

TEST(ChunkedIndicators, RepairARandomWalkInAFewRounds) {
  for (const Family family : {Family::psar, Family::supertrend})
    EXPECT_LE((Computation{family, random_walk(10'000)}.run_in_chunks(chunking_of(family))), 4U);
}

TEST(HardSeries, FlipOnEveryBarOrNever) {
  for (const auto& [name, bars] : hard_series(1500)) {
    if (name != "flipping" && name != "rising") continue;
    for (const Family family : {Family::psar, Family::supertrend}) {
      Computation computation{family, bars};
      computation.run_serially();
      for (std::size_t variant = 0; variant < traits_of(family).variants; ++variant) {
        const Trend* trend = computation.output()[variant].trend;
        int flips = 0;
        for (std::size_t bar = 100; bar < 1500; ++bar) flips += trend[bar] != trend[bar - 1] ? 1 : 0;
        EXPECT_EQ(flips, name == "flipping" ? 1400 : 0) << name << ' ' << traits_of(family).name << variant;
      }
    }
  }
}

TEST(SerialIndicators, BollingerAndDonchianFollowTheirTextbookDefinitions) {
  for (const auto& [name, bars] : hard_series(700)) {
    SCOPED_TRACE(name);
    Computation bollinger{Family::bollinger, bars};
    Computation donchian{Family::donchian, bars};
    bollinger.run_serially();
    donchian.run_serially();
    // Period 20 is the third of both, and width 2 the second.
    for (std::size_t bar = 19; bar < bars.size(); ++bar) {
      const auto window = std::span{bars}.subspan(bar - 19, 20);
      long double mean = 0;
      long double squares = 0;
      for (const Bar& one : window) mean += one.close;
      mean /= 20;
      for (const Bar& one : window) squares += (one.close - mean) * (one.close - mean);
      const auto reach = static_cast<double>(2 * std::sqrt(squares / 20));
      const double rounding = 1e-15 * std::abs(static_cast<double>(mean)) + 1e-12 * reach + 1e-100;
      ASSERT_NEAR(bollinger.at(9, 0, bar), static_cast<double>(mean) + reach, rounding) << bar;
      ASSERT_NEAR(bollinger.at(9, 2, bar), static_cast<double>(mean) - reach, rounding) << bar;
      ASSERT_EQ(donchian.at(2, 0, bar), std::ranges::max(window, {}, &Bar::high).high) << bar;
      ASSERT_EQ(donchian.at(2, 2, bar), std::ranges::min(window, {}, &Bar::low).low) << bar;
    }
  }
}

TEST(SerialIndicators, CountOnlyRealBarsInTheChecksum) {
  Computation donchian{Family::donchian, std::vector<Bar>(15, Bar{3, 1, 2})};
  donchian.run_serially();
  // Six bars of period 10 and two of period 14.
  EXPECT_EQ(checksum(Family::donchian, donchian.series, donchian.output()), 8 * 3);
}

TEST(IndicatorCheck, NamesTheFirstWrongValueAndCountsAll) {
  Computation keltner{Family::keltner, random_walk(300)};
  keltner.run_serially();
  keltner.at(9, 2, 250) *= 1 + 3e-9;
  keltner.at(35, 0, 299) = no_value;
  keltner.at(35, 1, 0) = 0;
  const std::string complaint = keltner.complaint();
  EXPECT_TRUE(complaint.starts_with("the lower line of keltner(20, 1.5) at bar 250 is ")) << complaint;
  EXPECT_TRUE(complaint.ends_with("3 of 34560 outputs differ")) << complaint;
}

TEST(IndicatorCheck, CatchesAnyFlippedBitOfAnExactFamily) {
  std::mt19937_64 random{1};
  for (const Family family : {Family::donchian, Family::psar, Family::supertrend}) {
    Computation computation{family, random_walk(64)};
    computation.run_serially();
    const std::uint64_t intact = fingerprint(computation.block.data(), computation.bytes());
    for (int trial = 0; trial < 200; ++trial) {
      auto& byte = reinterpret_cast<std::byte*>(computation.block.data())[random() % computation.bytes()];
      const std::byte bit = std::byte{1} << random() % 8;
      byte ^= bit;
      EXPECT_NE(computation.complaint(), "");
      EXPECT_NE(fingerprint(computation.block.data(), computation.bytes()), intact);
      byte ^= bit;
    }
  }
}

TEST(IndicatorCheck, CatchesOutputThatWasNeverWritten) {
  for (const Family family : families) EXPECT_NE((Computation{family, random_walk(1)}.complaint()), "");
}

TEST(Series, ReachesWorkersBitForBit) {
  for (const auto& [name, bars] : hard_series(200))
    EXPECT_EQ(bars_from_text(bars_to_text(bars)), bars) << name;
  EXPECT_THROW(bars_from_text("3 1 2 3 1"), Error);
}

// Values published with other libraries.
class IndicatorVectors : public CorpusTest {
 protected:
  using Column = std::vector<double>;

  static std::string text_of(const char* file) {
    std::ostringstream text;
    text << std::ifstream{corpus() / "ohlc/vectors" / file}.rdbuf();
    return text.str();
  }
  static double number(std::string_view text) {
    text = trim(text);
    return text.empty() || text == "null" ? no_value : std::stod(std::string{text});
  }
  static Column csv_column(const char* file, std::size_t index) {
    const std::string text = text_of(file);
    const auto rows = split(trim(text), '\n');
    Column column;
    for (std::size_t row = 1; row < rows.size(); ++row)
      column.push_back(number(split(rows[row], ',')[index]));
    return column;
  }
  // These files hold one member on each line.
  static Column json_column(const char* file, const std::string& key) {
    const std::string text = text_of(file);
    Column column;
    for (const std::string_view line : split(text, '\n')) {
      if (trim(line).starts_with('"' + key + '"'))
        column.push_back(number(split(split(line, ':')[1], ',')[0]));
    }
    return column;
  }
  static std::vector<Bar> bars_of(const char* file, std::size_t high, std::size_t low, std::size_t close) {
    const std::array columns{csv_column(file, high), csv_column(file, low), csv_column(file, close)};
    std::vector<Bar> bars(columns[0].size());
    for (std::size_t bar = 0; bar < bars.size(); ++bar)
      bars[bar] = {columns[0][bar], columns[1][bar], columns[2][bar]};
    return bars;
  }
  static std::vector<Bar> quotes() { return bars_of("skender-quotes.csv", 2, 3, 4); }

  // For both the serial and the chunked algorithm. An empty line is not compared.
  static void expect_lines(Family family, std::size_t variant, const std::vector<Bar>& bars,
                           const std::vector<Column>& lines, double tolerance) {
    for (const bool chunked : {false, true}) {
      Computation computation{family, bars};
      if (chunked) computation.run_in_chunks({16, 1});
      if (!chunked) computation.run_serially();
      for (std::size_t line = 0; line < lines.size(); ++line) {
        if (lines[line].empty()) continue;
        ASSERT_EQ(lines[line].size(), bars.size());
        for (std::size_t bar = 0; bar < bars.size(); ++bar) {
          const double actual = computation.at(variant, line, bar);
          const double expected = lines[line][bar];
          ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= tolerance)
              << "line " << line << ", bar " << bar << ": " << actual << " for " << expected;
        }
      }
    }
  }
  static void expect_json(Family family, std::size_t variant, const char* file,
                          const std::vector<std::string>& keys) {
    std::vector<Column> lines(keys.size());
    std::ranges::transform(keys, lines.begin(), [&](const auto& key) { return json_column(file, key); });
    for (const Column& line : lines) ASSERT_FALSE(line.empty());
    expect_lines(family, variant, quotes(), lines, 1e-10);
  }
};

TEST_F(IndicatorVectors, BollingerMatchesStockIndicatorsAndTa) {
  expect_json(Family::bollinger, 9, "skender-bb.json", {"upperBand", "sma", "lowerBand"});
  const char* file = "ta-bbands.csv";
  expect_lines(Family::bollinger, 9, bars_of(file, 1, 1, 1),
               {csv_column(file, 4), csv_column(file, 2), csv_column(file, 5)}, 1e-6);
}

TEST_F(IndicatorVectors, DonchianMatchesTa) {
  const char* file = "ta-dc.csv";
  const std::vector<Bar> bars = bars_of(file, 1, 2, 3);
  expect_lines(Family::donchian, 2, bars, {csv_column(file, 5), {}, csv_column(file, 6)}, 0);
  // The file rounds its middle line to cents.
  expect_lines(Family::donchian, 2, bars, {{}, csv_column(file, 7)}, 0.00501);
}

TEST_F(IndicatorVectors, KeltnerMatchesStockIndicators) {
  expect_json(Family::keltner, 10, "skender-keltner.json", {"upperBand", "centerline", "lowerBand"});
}

TEST_F(IndicatorVectors, PsarMatchesTaLibExactly) {
  Column expected = csv_column("talib-psar.csv", 1);
  expected.insert(expected.begin(), no_value);
  expect_lines(Family::psar, 1, quotes(), {expected}, 0);
}

TEST_F(IndicatorVectors, SupertrendMatchesStockIndicators) {
  expect_json(Family::supertrend, 4, "skender-supertrend.json", {"superTrend"});
  Computation supertrend{Family::supertrend, quotes()};
  supertrend.run_serially();
  const Column support = json_column("skender-supertrend.json", "lowerBand");
  for (std::size_t bar = 10; bar < support.size(); ++bar)
    EXPECT_EQ(supertrend.output()[4].trend[bar], std::isnan(support[bar]) ? Trend::down : Trend::up) << bar;
}

}  // namespace
}  // namespace shakedown::indicators
