#include "suites/indicators/prices/price_file.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "core/error.hpp"
#include "core/text.hpp"
#include "tests/unit/corpus.hpp"

namespace shakedown::indicators {
namespace {

using Warnings = std::vector<std::string>;

std::string outcome_of(const std::string& bytes) {
  try {
    std::string bars = bars_to_text(parse_price_file(bytes).bars);
    bars.pop_back();
    return bars;
  } catch (const UsageError& error) {
    return error.what();
  }
}

// Each file holds these two bars, as high, low and close.
void expect_the_two_bars(std::initializer_list<std::string> files) {
  for (const std::string& file : files)
    EXPECT_EQ(outcome_of(file), "1012.5 990 1001.25 1020 1000.75 1015") << file;
}

void expect_refusals(std::initializer_list<std::pair<std::string, std::string>> cases) {
  for (const auto& [file, message] : cases)
    EXPECT_TRUE(outcome_of(file).starts_with(message)) << file << "\ngave " << outcome_of(file);
}

// The two bars under a header, each after its own first cells.
std::string two_bars(const std::string& header, const std::string& first, const std::string& second) {
  return header + "\n" + first + ",1000,1012.5,990,1001.25\n" + second + ",1001,1020,1000.75,1015\n";
}
std::string under(const std::string& header) { return two_bars(header, "2024-01-30", "2024-01-31"); }
const std::string usual_header = "Date,Open,High,Low,Close";
const std::string usual = under(usual_header);

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a file takes several lines.
TEST(PriceFile, ReadsBrokersAndLibrariesExports) {
  expect_the_two_bars({
      // yfinance, by column and by ticker
      "Price,Close,High,Low,Open,Volume\nTicker,7203,7203,7203,7203,7203\nDate,,,,,\n"
      "2024-01-30,1001.25,1012.5,990,1000,7\n2024-01-31,1015,1020,1000.75,1001,8\n",
      under("Ticker,C,C,C,C\nPrice,Open,High,Low,Close\nDate,,,,"),
      // MetaTrader 4 and 5
      "2024.01.31,23:59,1000,1012.5,990,1001.25,7\n2024.02.01,00:00,1001,1020,1000.75,1015,8\n",
      "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\n2024.01.31\t10:00:00\t1001\t1020\t1000."
      "75\t1015\t8\n"
      "2024.01.31\t09:00:00\t1000\t1012.5\t990\t1001.25\t7\n",
      // investing.com in English and German
      "\xef\xbb\xbf\"Date\",\"Price\",\"Open\",\"High\",\"Low\",\"Vol.\",\"Change %\"\n"
      "\"Jan 31, 2024\",\"1,015.00\",\"1,001.00\",\"1,020.00\",\"1,000.75\",\"1.2M\",\"1.37%\"\n"
      "\"Jan 30, 2024\",\"1,001.25\",\"1,000.00\",\"1,012.50\",\"990.00\",\"\",\"-0.10%\"\n\"\"\n"
      "\"\",\"Highest:1,020.00\",\"Lowest:990.00\",\"Difference:30.00\",\"Average:1,008.13\"\n",
      "Datum,Zuletzt,Eröffn.,Hoch,Tief\n31.01.2024,\"1.015,00\",\"1.001,00\",\"1.020,00\",\"1.000,75\"\n"
      "30.01.2024,\"1.001,25\",\"1.000,00\",\"1.012,50\",\"990,00\"\n",
      // Stooq, in bulk and in Polish; Finam without its header
      two_bars("<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>", "A.US,5,20240131,95500",
               "A.US,5,20240131,100000"),
      under("Data,Otwarcie,Najwyzszy,Najnizszy,Zamkniecie"),
      two_bars("", "SBER,60,20240130,230000", "SBER,60,20240131,000000"),
      // TradingView, Dukascopy, CryptoDataDownload
      two_bars("time,open,high,low,close", "1706572800", "1706659200"),
      two_bars("Local time,Open,High,Low,Close", "29.10.2023 02:59:00.000 GMT+0200",
               "29.10.2023 02:00:00.000 GMT+0100"),
      two_bars("https://www.CryptoDataDownload.com\nunix,date,symbol,open,high,low,close",
               "1706612400000,2024-01-30 11-AM,BTC/USD", "1706616000,2024-01-30 12-PM,BTC/USD"),
      // CoinMarketCap, Barchart, pandas
      two_bars("timeOpen,timeHigh,timeLow,timeClose,open,high,low,close", "2024-01-30T00:00:00.000Z,a,b,c",
               "2024-01-31T00:00:00.000Z,a,b,c"),
      under("Time,Open,High,Low,Last") + "\"Downloaded from Barchart.com as of 01-31-2024 05:00pm CST\"\n",
      two_bars(",0,1,2,3,4", "0,1706572800000", "1,1706659200000"),
      two_bars(",open,high,low,close", "2024-01-30 00:00:00-05:00", "2024-01-31 00:00:00-05:00"),
  });
}
// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(PriceFile, KnowsColumnsByTheirUsualNames) {
  expect_the_two_bars(
      {under("DATE , OPEN , HIGH , LOW , CLOSE "), under("t,o,h,l,c"),
       under("timestamp,1. open,2. high,3. low,4. close"), under("Index,C.Open,C.High,C.Low,C.Close"),
       under("Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST"), under("date,openPrice,highprice,lowPrice,closePrice"),
       under("Date,24h Open (USD),24h High (USD),24h Low (USD),Closing Price (USD)"),
       under("date,bidopen,bidhigh,bidlow,bidclose"), under("Date,Ouv.,Plus Haut,Plus Bas,Dernier"),
       under("日期,开盘,最高,最低,收盘"), under("# Date,Open,High,Low,Close*")});
  // In UTF-8 and in Windows-1252. A sign beside a name makes it another.
  expect_the_two_bars({under("Datum,Eröffnung,Höchst,Tief,Clôture"),
                       under("Datum,Er\366ffnung,H\366chst,Plus\240Bas,\332ltimo"),
                       two_bars("Date,ΔClose,Open,High,Low,Close", "2024-01-30,1", "2024-01-31,2")});
}

TEST(PriceFile, PrefersPlainPricesToLookalikes) {
  expect_the_two_bars({two_bars("Date,Prev Close,52W H,Adj Close,LTP,Open,High,Low,Close",
                                "2024-01-30,1,2,3,4", "2024-01-31,1,2,3,4")});
  const PriceFile quotes =
      parse_price_file("Date,AskHigh,AskLow,AskClose,BidHigh,BidLow,BidClose\n2024-01-30,6,4,5,3,1,2");
  EXPECT_EQ(quotes.bars, (std::vector<Bar>{{3, 1, 2}}));
  EXPECT_EQ(quotes.warnings, Warnings{"took columns 5, 6 and 7 as high, low and close"});
}

TEST(PriceFile, FindsTheOldestBarInAnySpellingOfTime) {
  for (const auto& [earlier, later] : std::initializer_list<std::pair<std::string, std::string>>{
           {"12/31/2023", "1/2/2024"},
           {"31/01/2024", "01/02/2024"},
           {"01/02/2024", "01/03/2024"},
           {"31-Dec-99", "3-Jan-00"},
           {"\"Monday, 30 September 2024\"", "\"Tuesday, 1 October 2024\""},
           {"28. Mär 2024", "2. Mai 2024"},
           {"28 f\351vr. 2024", "2 ao\373t 2024"},
           {"12/31/68", "1/2/69"},
           {"2023年12月31日", "2024年1月2日"},
           {"2023-12", "2024-01"},
           {"Dec 23", "Jan 24"},
           {"45321", "45321.5"},
           {"20231231", "20240101"},
           {"1/31/2024 12:30 AM", "1/31/2024 1:00 AM"},
           {"1/31/2024 11:59:59 AM", "1/31/2024 12:00:00 PM"},
           {"20240131  09:59:59 US/Eastern", "20240131  10:00:00 US/Eastern"},
           {"2024-01-31T10:00:00.25Z", "2024-01-31T10:00:00.5Z"},
           {"2024-01-31T10:00+05:30", "2024-01-31T05:00Z"},
           {"1735689599000", "1735689600000000"},
           {"9:59", "10:00"}}) {
    expect_the_two_bars({two_bars(usual_header, earlier, later),
                         fmt::format("{}\n{},1001,1020,1000.75,1015\n{},1000,1012.5,990,1001.25",
                                     usual_header, later, earlier)});
  }
}

TEST(PriceFile, JoinsADateWithATimeInItsOwnColumn) {
  const std::string header = "Date,Time,Open,High,Low,Close";
  expect_the_two_bars({two_bars(header, "1/31/24,11:00 AM", "1/31/24,1:00 PM"),
                       two_bars(header, "45321,0.958333", "45322,0"),
                       two_bars(header, "20240131,5900", "20240131,10000"),
                       two_bars(header, "31.1.2024,00.59", "31.1.2024,01.00")});
}

TEST(PriceFile, ReadsNumbersAsEachLocaleWritesThem) {
  const auto high_of = [](const std::string& cell) {
    return outcome_of("High;Low;Close\n" + cell + ";-9000;0");
  };
  for (const char* cell :
       {"1234.5", "1,234.50", "1.234,5", "1 234,5", "1\u00a0234,5 €", "1\u202f234,5", "1'234.5", "$1,234.5",
        "R$ 1.234,50", "1234.5 EUR", "+1.2345E+03", "1,2345e3", "=\"1234.5\"", "1\240234,5\240\200"})
    EXPECT_EQ(high_of(cell), "1234.5 -9000 0") << cell;
  for (const char* cell : {"-37.63", "−37,63", "-$37.63", "$-37.63", "($37.63)"})
    EXPECT_EQ(high_of(cell), "-37.63 -9000 0") << cell;
  EXPECT_EQ(high_of("12,34,567.5"), "1234567.5 -9000 0");
  for (const char* cell : {"inf", "0x10", "1.2.3", "12,34.5", "1 2", "1.5K", "5%", "1e", "1e999", "$",
                           "#DIV/0!", "16. Mai", "–37.63", "1.5万"})
    EXPECT_TRUE(high_of(cell).starts_with(fmt::format("line 2: the high, '{}', is not a number", cell)))
        << high_of(cell);
}

TEST(PriceFile, TellsThousandsFromDecimalsOrRefuses) {
  EXPECT_EQ(outcome_of("High;Low;Close\n1.234;1.230;1.231\n1.234;999,5;1.000"),
            "1234 1230 1231 1234 999.5 1000");
  EXPECT_EQ(outcome_of("High;Low;Close;Volume\n1,234;1,230;1,231;1,000,000"), "1234 1230 1231");
  EXPECT_EQ(outcome_of("High,Low,Close,Change\n1.234,1.230,1.231,\"0,5%\""), "1234 1230 1231");
  EXPECT_EQ(outcome_of("High,Low,Close\n1.234,1.230,1.231"), "1.234 1.23 1.231");
  EXPECT_EQ(outcome_of("<HIGH>\t<LOW>\t<CLOSE>\n1.234\t1.230\t1.231"), "1.234 1.23 1.231");
  expect_refusals(
      {{"High;Low;Close\n1.234;1.230;1.231", "line 2: '1.234' may be 1.234 or 1234"},
       {"High,Low,Close\n\"1,234\",990,995", "line 2: '1,234' may be 1234 or 1.234"},
       {"High;Low;Close\n3.5;1;2\n3,5;1;2", "line 3: the high, '3,5', is not written with a decimal point"}});
}

TEST(PriceFile, SkipsAndCountsRowsWithoutPrices) {
  const PriceFile file = parse_price_file(
      "Date,High,Low,Close\n2024-01-01,null,null,null\n2024-01-02,3,1,2\n\n,,,\n2024-01-03,,,\n# holiday\n"
      "Date,High,Low,Close\n2024-01-04,3,NaN,2\n2024-01-05\n2024-01-08,4,2,5\n\nTotal,7,3,7\n\n");
  EXPECT_EQ(file.bars, (std::vector<Bar>{{3, 1, 2}, {4, 2, 5}}));
  EXPECT_EQ(file.warnings, (Warnings{"skipped 6 rows with empty or null prices (the first on line 2)",
                                     "skipped 1 row of text below the bars (line 13)",
                                     "kept 1 bar whose close lies outside high..low (line 11)"}));
  expect_the_two_bars({usual + "2024-02-01,0.24 Dividend"});
  EXPECT_EQ(parse_price_file(usual + "\n\n").warnings, Warnings{});
  EXPECT_EQ(parse_price_file("1000,1012.5,990,1001.25,77\n").warnings,
            Warnings{"no column holds times, so the first row is taken as the oldest"});
}

TEST(PriceFile, KeepsTimesThatAClockChangeOrASpreadsheetRepeats) {
  for (const char* rows : {"2023-10-29 02:58,3,1,2\n2023-10-29 02:59,4,1,2\n2023-10-29 02:00,5,1,2\n",
                           "1.67254E+12,5,1,2\n1.67253E+12,4,1,2\n1.67253E+12,3,1,2\n"}) {
    const PriceFile file = parse_price_file(std::string{"Time,High,Low,Close\n"} + rows);
    EXPECT_EQ(file.bars, (std::vector<Bar>{{3, 1, 2}, {4, 1, 2}, {5, 1, 2}}));
    EXPECT_EQ(file.warnings.size(), 1U);
  }
}

TEST(PriceFile, RefusesBrokenFilesWithTheLineAndTheCause) {
  const std::string last = "2024-02-02,1,3,1,2\n";
  expect_refusals({
      {"", "it is empty"},
      {"PK\x03\x04", "it is a workbook"},
      {"[{\"high\":1}]", "it is JSON"},
      {usual + std::string(16'384, ','), "line 4: there are over 16384 columns"},
      {usual + '\0', "line 4: there is a zero byte"},
      {"\xff\xfe"
       "a",
       "this UTF-16 text ends inside a character"},
      {"\nDear reader,\nhello", "line 2: 'Dear reader,' does not begin a table"},
      {usual_header, "line 1: no row below"},
      {under("Date,Open,High,Low,Adj Close"), "line 1: the header has no close column"},
      {under("Price,Open,Hgh,Low,Close\nDate,,,,"), "line 1: the header has no high column"},
      {under("Date,Open,Low,High,Close"), "line 2: the high, 990, is below the low, 1012.5"},
      {"Price,Close,Close,High,High,Low,Low\nTicker,A,B,A,B,A,B\n2024-01-30,2,2,3,3,1,1",
       "line 1: columns 4 and 5 both"},
      {"A_High,A_Low,A_Close,B_High,B_Low,B_Close\n3,1,2,3,1,2", "line 1: 'A_Close' and 'B_Close' both"},
      {usual + "2024-02-01,1,001,1,020,1,000,1,015\n", "line 4: there are 9 cells where 5 belong"},
      {usual + "2024-02-01,1001,1020,10", "line 4: there are only 4 of 5 cells"},
      {usual + "2024-02-01,1,1e16,1,1", "line 4: the high, '1e16', is beyond 1e15"},
      {usual + "2024-02-01,1,\x1b[2J,1,1", "line 4: the high, '\\x1b[2J', is not a number"},
      {usual + "2024-02-30,1,3,1,2", "line 4: '2024-02-30' is not a date"},
      {usual + "soon,1,3,1,2\n" + last, "line 4: 'soon' is not a date"},
      {usual + "connection lost\n" + last, "line 4: 'connection lost' does not begin a bar"},
      {usual + "2024-01-31,1,3,1,2", "line 4: '2024-01-31' is also the time of line 3"},
      {usual + "2024-01-29,1,3,1,2", "line 4: '2024-01-29' is out of order after line 3"},
      {two_bars(usual_header, "01/02/2024", "02/01/2024"), "line 3: the order of the bars depends on"},
      {two_bars(usual_header, "1.7E+12", "1.7E+12"), "line 3: every time is rounded"},
      {"High,Low,Close,Note\n3,1,2,\"a\n4,1,2,b\n5,1,2,c\"\n", "line 2: a quote is not closed"},
      {"High,Low,Close,Note\r\n3,1,2,\"a\r\nb\"\r\nx,1,2,\r\n", "line 4: the high, 'x', is not a number"},
      {"2024-01-30,1012.5,990,1001.25,70000\n2024-01-31,1020,1000.75,1015,80000\n",
       "line 1: no header names"},
  });
}

// A table of made-up bars, to be saved in many ways.
struct Sheet {
  explicit Sheet(std::uint64_t seed) : random{seed}, bars{random_walk(30 + random() % 40, seed)} {
    using namespace std::chrono;
    const char* date_format =
        pick({"{0}-{1:02}-{2:02}", "{1}/{2}/{0}", "{2:02}.{1:02}.{0}", "{0}{1:02}{2:02}"});
    double open = bars.front().close;
    sys_days day = 2023y / December / 1;
    for (const Bar& bar : bars) {
      const year_month_day date{day += days{1}};
      rows.push_back({fmt::format(fmt::runtime(date_format), int{date.year()}, unsigned{date.month()},
                                  unsigned{date.day()}),
                      fmt::format("{:.4f}", open), fmt::format("{:.4f}", bar.high),
                      fmt::format("{:.4f}", bar.low), fmt::format("{:.4f}", bar.close),
                      std::to_string(random() % 100'000)});
      open = bar.close;
    }
  }
  bool sometimes() { return random() % 3 == 0; }
  const char* pick(std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  }

  std::string save() {
    const std::string delimiter = pick({",", ";", "\t", "|"});
    const std::string line_end = pick({"\n", "\r\n", "\r", "\r\r\n"});
    const bool decimal_comma = sometimes();
    const bool quoted = sometimes() || (decimal_comma && delimiter == ",");
    std::string text = sometimes() ? "Prices, daily" + line_end + line_end : "";
    for (std::vector<std::string> row : rows) {
      for (std::string& cell : row) {
        if (decimal_comma && std::ranges::count(cell, '.') == 1) std::ranges::replace(cell, '.', ',');
        if (quoted) cell.insert(0, "\"").append("\"");
      }
      text += join(row, delimiter) + line_end;
    }
    if (!sometimes()) return text;
    const bool big_endian = sometimes();
    std::string wide = sometimes() ? "" : big_endian ? "\xfe\xff" : "\xff\xfe";
    for (const char letter : text) wide += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
    return wide;
  }

  std::mt19937_64 random;
  std::vector<Bar> bars;
  std::vector<std::vector<std::string>> rows;
};

TEST(PriceFile, GivesTheSameBarsHoweverANamedTableIsSaved) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Sheet sheet{seed};
    if (sheet.sometimes()) std::ranges::reverse(sheet.rows);
    sheet.rows.insert(sheet.rows.begin(), {"Date", "Open", "High", "Low", "Close", "Volume"});
    for (auto& row : sheet.rows) std::ranges::shuffle(row, std::mt19937_64{seed});
    EXPECT_EQ(outcome_of(sheet.save()) + ' ', bars_to_text(sheet.bars)) << seed;
  }
}

TEST(PriceFile, NeverMisreadsUnnamedColumnsInAnyOrder) {
  int read = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    Sheet sheet{seed};
    const bool usual_order = sheet.sometimes();
    if (sheet.sometimes()) std::ranges::reverse(sheet.rows);
    for (auto& row : sheet.rows) {
      if (!usual_order) std::shuffle(row.begin() + 1, row.end(), std::mt19937_64{seed});
    }
    const std::string outcome = outcome_of(sheet.save());
    if (!usual_order && outcome.find("no header names the columns") != std::string::npos) continue;
    EXPECT_EQ(outcome + ' ', bars_to_text(sheet.bars)) << seed;
    read += usual_order ? 0 : 1;
  }
  EXPECT_GT(read, 100);
}

TEST(PriceFile, AnswersDamageWithBarsOrAUsageError) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Sheet sheet{seed};
    std::string bytes = sheet.sometimes() ? usual : sheet.save();
    for (int edit = 0; edit < 3; ++edit) {
      bytes.replace(sheet.random() % bytes.size(), sheet.random() % 4,
                    sheet.pick({"\"", ",", ";", "\n", "-", "e9", ".", "\xff", "null", ":", " "}));
    }
    EXPECT_NO_THROW(outcome_of(bytes)) << seed;
  }
}

using RealPriceFiles = CorpusTest;

TEST_F(RealPriceFiles, LoadWithTheRightBarsInTheRightOrder) {
  struct Facts {
    const char* name;
    std::size_t bars;
    Bar oldest;
    Bar newest;
    std::size_t warnings = 0;
  };
  for (const Facts& facts : std::initializer_list<Facts>{
           {"binance-btcusdt-1h-headerless",
            672,
            {23168.9, 22997.1, 23085.73},
            {23199.96, 23098.35, 23141.57}},
           {"binance-btcusdt-1h", 744, {16545.7, 16508.39, 16529.67}, {23188.7, 23081.19, 23125.13}},
           {"eurusd-h1-50000-headerless", 50'000, {1.30191, 1.30114, 1.3014}, {1.1707, 1.16884, 1.16995}},
           {"histdata-eurusd-m1-semicolons", 32'066, {1.201, 1.20037, 1.201}, {1.24212, 1.24201, 1.24206}},
           {"mt5-eurusd-daily-commas", 4411, {1.1869, 1.1801, 1.1821}, {1.06367, 1.06049, 1.06306}},
           {"nasdaq-aapl-dollars", 2517, {15.2486, 14.9539, 14.9639}, {194.97, 191.23, 191.94}},
           {"yahoo-nsei-null-rows",
            1230,
            {8022.600098, 7942.049805, 7985.75},
            {16971, 16819.5, 16955.449219},
            1}}) {
    SCOPED_TRACE(facts.name);
    const PriceFile file = read_price_file(corpus() / "ohlc" / (facts.name + std::string{".csv"}));
    EXPECT_EQ(file.bars.size(), facts.bars);
    EXPECT_EQ(file.bars.front(), facts.oldest);
    EXPECT_EQ(file.bars.back(), facts.newest);
    EXPECT_EQ(file.warnings.size(), facts.warnings);
  }
}

}  // namespace
}  // namespace shakedown::indicators
