#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "core/files.hpp"
#include "core/text.hpp"
#include "import/import.hpp"
#include "import/words.hpp"
#include "judge/judge.hpp"
#include "tests/unit/corpus.hpp"
#include "tests/unit/fleet_builder.hpp"

namespace shakedown::logs {
namespace {

using Files = std::map<std::string, std::string>;  // By their names without the extension.

Run imported(const Files& files) {
  std::vector<Log> logs;
  for (const auto& [name, text] : files) logs.push_back(read_log(name, text, name));
  Run run = assemble(std::move(logs));
  run.info.source = Source::imported;
  return run;
}

std::string osu_table(double top, Bytes last = 4 * MiB) {
  std::string text = "# OSU MPI Bandwidth Test v7.2\n# Size      Bandwidth (MB/s)\n# Datatype: MPI_CHAR.\n";
  for (Bytes size = 64 * KiB; size <= last; size *= 4) text += fmt::format("{}     {:.2f}\n", size, top);
  return text;
}

Files osu_pairs(int slow_host = 0) {
  Files files;
  for (int one = 1; one <= 6; ++one) {
    for (int other = one + 1; other <= 6; ++other)
      files[fmt::format("n{}--n{}", one, other)] =
          osu_table(one == slow_host || other == slow_host ? 24'000 : 48'000);
  }
  return files;
}

std::string perftest_head(const char* title, const char* heading) {
  return fmt::format(
      "-------\n     {}\n Dual-port : OFF\t\tDevice : mlx5_1\n Number of qps : 1\n-------\n"
      " local address: LID 0x21 QPN 0x1\n remote address: LID 0x2d QPN 0x1\n-------\n #bytes #iterations "
      "{}\n",
      title, heading);
}

const std::string write_bw =
    perftest_head("RDMA_Write BW Test", "BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]");

TEST(ImportOsu, NamesTheHostThatIsSlowWithEveryPartner) {
  const shakedown::Run run = imported(osu_pairs(3));
  EXPECT_EQ(fleets::findings_of(run, judge::judge(run)), std::set<std::string>{"n3 slow"});
  EXPECT_EQ(judge::judge(imported(osu_pairs())).verdict, Verdict::pass);
}

TEST(ImportOsu, APairThatHangsOrPrintsNothingIsNoPass) {
  Files files = osu_pairs();
  files["n1--n2"] = osu_table(48'000, 256 * KiB);
  EXPECT_EQ(judge::judge(imported(files)).verdict, Verdict::incomplete);
  files["n1--n2"] =
      osu_table(48'000) + "=== PAIR: n1 <-> n7 ===\n=== PAIR: n2 <-> n3 ===\n" + osu_table(48'000);
  EXPECT_EQ(fleets::verdicts_of(judge::judge(imported(files))).back(), 'I');
}

TEST(ImportOsu, TakesHostsFromAnEchoedCommandAndKeepsGpuBuffersApart) {
  const shakedown::Run run =
      imported({{"log",
                 "+ mpirun -H a:1,b:1 osu_latency D D\n# OSU MPI-CUDA Latency Test v5.7\n"
                 "# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)\n# Size Latency (us)\n1 5.47\n"
                 "[a:25805] 1 more process has sent help message\n2 5.46\n"}});
  ASSERT_EQ(run.tasks.size(), 2U);
  EXPECT_EQ(run.tasks[0].test->metric, "osu/latency/DD/2hosts");
  EXPECT_TRUE(run.tasks[0].test->lower_is_better);
  EXPECT_EQ(run.inventory.hosts[1].name, "b");
  EXPECT_EQ(run.results[1].value, 5.46);
}

TEST(ImportOsu, FailsWrongData) {
  EXPECT_EQ(imported({{"a--b", osu_table(100) + "8388608  100.00  Fail\n"}}).results.back().fault,
            Kind::corrupt);
}

TEST(ImportPerftest, ReadsTheAverageOfABandwidthAndOfALatency) {
  const shakedown::Run run = imported(
      {{"a",
        write_bw + " 65536 5000 390.1 388.25 0.7\n-------\n" +
            perftest_head(
                "Send Latency Test",
                "t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec] 99% percentile[usec]") +
            " 2 1000 1.1 9.5 1.2 1.25 0.1 1.9\n-------\n"}});
  ASSERT_EQ(run.tasks.size(), 2U);
  EXPECT_EQ(run.tasks[0].test->name, "write_bw_host_mlx5_1_64KiB");
  EXPECT_EQ(run.results[0].value, 388.25);
  EXPECT_EQ(run.tasks[1].test->unit, "us");
  EXPECT_EQ(run.results[1].value, 1.25);
}

TEST(ImportPerftest, ACompletionErrorFailsAndALogCutAnywhereIsNoPass) {
  EXPECT_EQ(imported({{"a--b", write_bw + " Completion with error at client\n Failed status 12\n"}})
                .results[0]
                .fault,
            Kind::crash);
  const std::string text = write_bw + " 4096 5000 190.1 188.25 5.7\n 65536 5000 390.1 388.25 0.7\n";
  for (std::size_t end = text.find("Dual"); end <= text.size(); ++end)
    EXPECT_EQ(judge::judge(imported({{"a", text.substr(0, end)}})).verdict, Verdict::incomplete) << end;
}

TEST(ImportNetworkTools, GiveEveryPrintedFigureWhateverPrefixAndNoiseSurroundIt) {
  std::mt19937 random{1};
  for (int round = 0; round < 50; ++round) {
    const bool is_osu = round % 2 == 0;
    std::string text = is_osu ? osu_table(0, 0) : write_bw;
    std::vector<double> printed;
    for (Bytes size = 1; size < MiB; size *= 2 + random() % 7) {
      printed.push_back(static_cast<double>(random() % 400'000) / 4);
      text += is_osu ? fmt::format("{} {:.2f}\n", size, printed.back())
                     : fmt::format("{} 100 9.0 {:.2f} 0.1\n", size, printed.back());
      if (random() % 4 == 0)
        text += "[1645203303.8] [a:43:0] UCX INFO ep_cfg\n3 more processes have sent help\n";
    }
    std::string dressed;
    for (const std::string_view line : split(text += "-------", '\n'))
      dressed +=
          fmt::format("{}{}\r\n", std::array{"", "0: ", "a: "}.at(static_cast<std::size_t>(round % 3)), line);
    std::vector<double> read;
    for (const Result& result : imported({{"log", dressed}}).results) read.push_back(result.value);
    EXPECT_EQ(read, printed) << dressed;
  }
}

class NetworkSamples : public CorpusTest {
 protected:
  static shakedown::Run import_folder(const char* folder) {
    Files files;
    for (const auto& entry : std::filesystem::directory_iterator{corpus() / "peers" / folder})
      files[entry.path().stem()] = read_file(entry.path(), MiB);
    return imported(files);
  }
};

TEST_F(NetworkSamples, TheHealthyOsuSweepPasses) {
  const shakedown::Run run = import_folder("osu/pairwise-19n");
  const Judgement judgement = judge::judge(run);
  EXPECT_EQ(run.results.size(), 171U * 24);
  EXPECT_EQ(fleets::verdicts_of(judgement), std::string(19, 'P'));
  EXPECT_TRUE(judgement.findings.empty());
}

TEST_F(NetworkSamples, PerftestGivesItsPrintedFiguresAndItsSlowGpuPath) {
  const shakedown::Run run = import_folder("perftest");
  std::vector<double> values;
  values.reserve(run.results.size());
  for (const Result& result : run.results) values.push_back(result.value);
  ASSERT_EQ(values.size(), 4U + 23);
  EXPECT_EQ(std::vector(values.begin(), values.begin() + 5),
            (std::vector{370.62, 756.33, 379.77, 435.89, 5.30}));
  EXPECT_EQ(values.back(), 23240.68);
  EXPECT_PRED2(contains, judge::judge(run).findings.back().message,
               "435.89 Gb/s from GPU memory, and 756.33");
}

}  // namespace
}  // namespace shakedown::logs
