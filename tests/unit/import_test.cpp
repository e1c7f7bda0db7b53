#include "import/import.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/limits.hpp"
#include "import/words.hpp"
#include "import_logs.hpp"

namespace shakedown::logs {
namespace {

TEST(Import, ReadsBusBandwidthAndJudgesOnlyTheTopOfASweep) {
  const auto run = imported(nccl_log);
  EXPECT_EQ(figures_of(run), nccl_figures);
  EXPECT_EQ(run.tasks[0].hosts.size(), 2U);
  EXPECT_EQ(run.inventory.hosts[1].gpus[1].pci, "0000:43:00.0");
  EXPECT_EQ(run.tasks[0].test->tolerance, Tolerance::unjudged);
  EXPECT_EQ(run.tasks[1].test->tolerance, Tolerance::link);
}

TEST(Import, JudgesALongSweepAtTheTopOfAShorterOneToo) {
  const std::string shorter = nccl_opening + nccl_rows.substr(0, nccl_rows.find('\n') + 1) + nccl_ending;
  EXPECT_EQ(imported(nccl_log + shorter).tasks[0].test->tolerance, Tolerance::link);
}

TEST(Import, ReadsNvbandwidthAndGpuCopy) {
  EXPECT_EQ(figures_of(imported(nvbandwidth_log)),
            (Figures{{"oak host_to_device_memcpy_ce_cpu0_gpu0", 51.25},
                     {"oak host_to_device_memcpy_ce_cpu0_gpu1", 52.75},
                     {"oak device_to_device_latency_sm_gpu0_gpu1", 801.5},
                     {"oak device_to_device_latency_sm_gpu1_gpu0", 802.5}}));
  EXPECT_TRUE(imported(nvbandwidth_log).tasks.back().test->lower_is_better);
  const Figures both_ways = figures_of(imported("a warning\n" + nvbandwidth_json));
  EXPECT_EQ(both_ways.size(), 6U);
  EXPECT_EQ(both_ways.at("oak device_to_device_bidirectional_memcpy_write_ce_write2_gpu0_gpu1"), 3);
  EXPECT_EQ(both_ways.at("oak device_to_device_bidirectional_memcpy_write_ce_total_gpu1_gpu0"), 6);
  EXPECT_EQ(figures_of(imported(gpu_copy_log)).at("fallback gpu_all_to_gpu1_write_by_sm"), 55);
}

TEST(Import, PlacesAMultinodeMatrixOnItsHosts) {
  const auto run = imported(replaced(replaced(nvbandwidth_log, "Device 0:", "Process 0 (oak): device 0:"),
                                     "Device 1:", "Process 1 (yew): device 0:"));
  EXPECT_EQ(figures_of(run).at("yew host_to_device_memcpy_ce_cpu0_gpu0"), 52.75);
  EXPECT_EQ(run.tasks.back().hosts.size(), 2U);
}

TEST(Import, SeesThroughLauncherPrefixesAndEncodings) {
  for (const std::string& log : {nccl_log, nvbandwidth_log, nvbandwidth_json, gpu_copy_log}) {
    const Figures plain = figures_of(imported(log));
    for (const std::string prefix :
         {" 0: ", "[1,0]<stdout>:", "[prterun-ash-1@1,0]<stdout>: ", "[0] ", "fallback: ", "fallback  | ",
          "2026-01-31T12:00:00.123Z ", "[2026-01-31 12:00:00] 0: ", "\x1b[0;32m"}) {
      const std::string line_start = "\n" + prefix;
      EXPECT_EQ(figures_of(imported(prefix + replaced(log, "\n", line_start))), plain) << prefix << log;
    }
    for (const std::string ending : {"\r\n", "\r", " \n\n", "\n|\n|\n"}) {
      EXPECT_EQ(figures_of(imported("\xef\xbb\xbf" + replaced(log, "\n", ending))), plain);
    }
    std::string wide = "\xff\xfe";
    for (const char letter : log) wide += {letter, '\0'};
    EXPECT_EQ(figures_of(imported(wide)), plain);
  }
}

TEST(Import, SeparatesHostsWhoseLinesAreInterleaved) {
  const auto run = imported("a: gpu0_to_gpu0_by_sm 1\nb: gpu0_to_gpu0_by_sm 2\na: gpu0_to_gpu0_by_dma 3\n");
  EXPECT_EQ(
      figures_of(run),
      (Figures{{"a gpu0_to_gpu0_by_sm", 1}, {"b gpu0_to_gpu0_by_sm", 2}, {"a gpu0_to_gpu0_by_dma", 3}}));
}

TEST(Import, ReadsEveryToolAndEveryRunOfOneFile) {
  const auto run = imported(nccl_log + nvbandwidth_log + nccl_log + gpu_copy_log);
  EXPECT_EQ(figures_of(run).size(), 11U);
  EXPECT_EQ(figures_of(run).at("ash all_reduce_4ranks_64MiB_run2"), 45);
  EXPECT_EQ(count_with(run, Status::not_run), 0);
}

TEST(Import, MendsARowThatDebugLinesSplit) {
  const std::string debug = "ash:11:11 [0] NCCL INFO Connected all rings\n";
  const auto run = imported(replaced(replaced(nccl_log, "-1  1677.7", "-1" + debug + debug + "  1677.7"),
                                     "45.00      0", "45.00      0" + debug));
  EXPECT_EQ(figures_of(run), nccl_figures);
  EXPECT_EQ(run.results.size(), 2U);
}

TEST(Import, FindsColumnsByTheirHeadings) {
  std::string log = replaced(nccl_log, "#wrong", "#wrong  i_min");
  log = replaced(replaced(log, "      0", "      0  9.5"), "9.5\n", "9.5  2026-01-31 12:00:00\n");
  EXPECT_EQ(figures_of(imported(replaced(log, "i_min\n", "i_min  timestamp\n"))), nccl_figures);
}

TEST(Import, SaysSoWhenALogLeavesItsCollectiveOpen) {
  const std::string log =
      nccl_opening + "  67108864 1 float none -1 1 40.00 30.00 N/A 1 40.00 30.00 N/A\n" + nccl_ending;
  EXPECT_EQ(imported(log).tasks[0].test->name, "all_gather_or_alltoall_4ranks_64MiB");
  EXPECT_EQ(imported(log, "AllToAll.txt").tasks[0].test->name, "alltoall_4ranks_64MiB");
  EXPECT_EQ(imported("$ mpirun build/all_gather_perf -g 1\n" + log).tasks[0].test->name,
            "all_gather_4ranks_64MiB");
}

TEST(Import, WrongDataIsCorruptionInEveryTool) {
  for (const std::string& log :
       {replaced(nccl_log, "46.50      0", "46.50  2e+06"), replaced(nccl_log, "0 OK", "1 FAILED"),
        replaced(nvbandwidth_log, "memcpy CE CPU", " Invalid value when checking the pattern at 0x1\n"),
        gpu_copy_log + "CheckBuf: Memory check failed\n"}) {
    EXPECT_EQ(std::ranges::count(imported(log).results, Kind::corrupt, &Result::fault), 1) << log;
  }
}

TEST(Import, TheOldLayoutsRoundingErrorIsNotCorruption) {
  EXPECT_EQ(figures_of(imported(replaced(replaced(nccl_log, "#wrong", "error"), "      0", "  2e-07"))),
            nccl_figures);
}

TEST(Import, BlamesAHostOnlyForAnErrorOfItsOwn) {
  const auto cuda =
      imported(nccl_opening +
               "elm: Test CUDA failure common.cu:1 'ECC error'\n .. elm pid 2: Test failure common.cu:2\n");
  ASSERT_EQ(cuda.results.size(), 1U);
  EXPECT_EQ(cuda.results[0].suspects, (std::vector<Suspect>{{.host = 1}}));
  const auto nccl = imported(nccl_opening + "elm: Test NCCL failure common.cu:1 'remote process exited'\n");
  EXPECT_EQ(nccl.results.at(0).fault, Kind::crash);
  EXPECT_TRUE(nccl.results[0].suspects.empty());
  EXPECT_EQ(imported(nccl_opening + "elm: Test timeout (60s) common.cu:1\n").results.at(0).status,
            Status::timed_out);
}

TEST(Import, TellsACrashFromACancelledJob) {
  const std::string killed = "srun: error: elm: task 2: Killed\n";
  EXPECT_EQ(imported(nccl_opening + killed).results.at(0).status, Status::failed);
  EXPECT_EQ(imported(nccl_opening + "slurmstepd: error: *** JOB 1 ON ash CANCELLED AT 12:00 ***\n" + killed)
                .results.at(0)
                .status,
            Status::not_run);
  EXPECT_THROW(imported(killed), UsageError);
}

TEST(Import, WarnsOfASlowPathThatTheLogAdmits) {
  const std::string on_sockets =
      nccl_opening + "ash:1:1 [0] NCCL INFO Using network Socket\n" + nccl_rows + nccl_ending;
  for (const std::string& log : {"+ export NCCL_IB_DISABLE=1\n" + nccl_log, on_sockets}) {
    const Finding note = imported(log).notes.at(0);
    EXPECT_EQ(note.kind, Kind::setup);
    EXPECT_EQ(note.results, std::vector<std::size_t>{1});
  }
}

TEST(Import, AnUnreadableFigureIsNeverDropped) {
  for (const std::string& log :
       {replaced(nccl_log, "45.00", "45,00"), replaced(nccl_log, "67108864 16", "6.7e7 16"),
        replaced(nvbandwidth_log, "52.75", "nan"), replaced(nvbandwidth_log, "52.75", ""),
        replaced(gpu_copy_log, "700", "inf")}) {
    EXPECT_EQ(count_with(imported(log), Status::not_run), 1) << log;
  }
}

std::string peer_matrix(const std::string& rows) {
  return "Running device_to_device_memcpy_read_ce.\nmemcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n0 1 "
         "2 3\n" +
         rows + "SUM\n";
}

TEST(Import, TwoSpeedsAreTwoKindsOnlyIfEveryGpuHasTheSameMix) {
  const auto mesh = imported(peer_matrix("0 N/A 48 24 24\n1 48 N/A 24 24\n2 24 24 N/A 48\n3 24 24 48 N/A\n"));
  EXPECT_NE(mesh.tasks[0].test->metric, mesh.tasks[1].test->metric);
  const auto faulty =
      imported(peer_matrix("0 N/A 48 24 48\n1 48 N/A 24 48\n2 24 24 N/A 24\n3 48 48 24 N/A\n"));
  EXPECT_EQ(faulty.tasks[0].test->metric, faulty.tasks[1].test->metric);
  EXPECT_EQ(faulty.tasks[0].test->tolerance, Tolerance::advisory);
}

TEST(Import, WarnsOfAGpuThatReachesNoPeer) {
  const auto run =
      imported(peer_matrix("0 N/A 48 N/A 48\n1 48 N/A N/A 48\n2 N/A N/A N/A N/A\n3 48 48 N/A N/A\n"));
  ASSERT_EQ(run.notes.size(), 1U);
  EXPECT_EQ(run.notes[0].part, "gpu2");
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

TEST(Import, RefusesAFilePastEachLimit) {
  std::string many_hosts = "# Using devices\n";
  for (int host = 0; host < 2500; ++host) many_hosts += fmt::format("# Rank {0} on h{0} [1b] GPU\n", host);
  const std::string json = "\"nvbandwidth\": {\"a\": ";
  for (const auto& [log, cause] : std::initializer_list<std::pair<std::string, std::string>>{
           {std::string(most_lines + 1, '\n'), "has more than 10000000 lines"},
           {std::string(longest_line + 1, 'x'), "bytes on one line"},
           {json + "[" + repeated('"' + std::string(MiB, 'x') + "\",\n", 16) + "1]}",
            "bytes in one JSON object"},
           {json + std::string(64, '[') + std::string(64, ']') + "}", "nests deeper than 64"},
           {repeated("RunCopy::x\n", most_results + 1), "has more than 250000 results"},
           {peer_matrix(repeated("0 1 1 1 1\n", most_results / 4)), "has more than 250000 results"},
           {many_hosts + repeated(nccl_rows, 501), "counting each once for each host"}}) {
    try {
      imported(log);
      ADD_FAILURE() << cause;
    } catch (const UsageError& refusal) {
      EXPECT_TRUE(contains(refusal.what(), cause) && contains(refusal.what(), "test.log")) << refusal.what();
    }
  }
}

TEST(Import, KeepsLittleOfWhatALogSaysAtLengthOrWithoutEnd) {
  const auto run = imported(replaced(nccl_log, "ash", std::string(1000, 'a')) +
                            repeated("MPICH Slingshot Network Summary: 3 network timeouts\n", 1000));
  EXPECT_EQ(run.inventory.hosts.at(0).name, std::string(longest_name, 'a'));
  EXPECT_EQ(std::ranges::count(run.notes, Kind::errors, &Finding::kind), 10);
}

TEST(Import, WarnsOfFiguresFromTheSimulator) {
  for (const std::string& log : {nccl_log, gpu_copy_log})
    EXPECT_EQ(imported("# simulated\n" + log).notes.at(0).message,
              "the figures in dir/test.log are simulated");
}

TEST(Import, ALogCutAtAnyByteNeverLooksWhole) {
  for (const std::string& log : {nccl_log, nvbandwidth_log, nvbandwidth_json}) {
    const Figures whole = figures_of(imported(log));
    for (std::size_t length = 0; length < log.size(); ++length) {
      try {
        const auto run = imported(log.substr(0, length));
        const Figures figures = figures_of(run);
        ASSERT_TRUE(figures == whole || count_with(run, Status::not_run) > 0) << log.substr(0, length);
        ASSERT_TRUE(std::ranges::includes(whole, figures)) << log.substr(0, length);
      } catch (const UsageError& refusal) {
        ASSERT_NE(std::string{refusal.what()}.find("test.log"), std::string::npos);
      }
    }
  }
}

TEST(Import, ShuffledAndDamagedLogsGiveAConsistentRunOrARefusal) {
  const std::string all =
      nccl_log + nvbandwidth_log + gpu_copy_log + nvbandwidth_json +
      "ash: Test CUDA failure a.cu:1\n...\n# Reducing maxBytes to 9\nelm: Test NCCL failure a.cu:1 'invalid "
      "usage'\n"
      "Process 1 (yew): device 0: GPU\nASSERT in expression x on yew, rank = 1 in f() : a.cpp:1\n";
  const auto lines = split(all, '\n');
  std::mt19937 random{7};
  for (int round = 0; round < 2000; ++round) {
    std::string log;
    for (std::size_t line = random() % lines.size(), left = 30; left > 0; --left) {
      line = (random() % 6 == 0 ? random() : line + 1) % lines.size();
      log.append(lines[line]) += '\n';
    }
    log[random() % log.size()] = static_cast<char>(random());
    try {
      const auto run = imported(log);
      for (std::size_t index = 0; index < run.tasks.size(); ++index) {
        ASSERT_LT(run.tasks[index].hosts.at(0), run.inventory.hosts.size());
        const Host& host = run.inventory.hosts[run.tasks[index].hosts[0]];
        for (const int gpu : run.tasks[index].test->gpus) ASSERT_NE(host.find_gpu(gpu), nullptr) << log;
        ASSERT_EQ(run.results[index].reason.empty(), run.results[index].status == Status::measured) << log;
      }
    } catch (const UsageError&) {
      continue;
    }
  }
}

}  // namespace
}  // namespace shakedown::logs
