#include <fmt/core.h>

#include <random>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/limits.hpp"
#include "import_logs.hpp"
#include "model/nccl_messages.hpp"

namespace shakedown::logs {
namespace {

using Names = std::vector<std::string>;

const std::string header = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
const std::string row = "1073741824 268435456 float sum -1 3579.1 300.00 300.00 0 3579.1 300.00 300.00 0\n";

std::string opening(std::string_view program, int gpus_per_process = 1) {
  return fmt::format(
      "# Collective test starting: {}_perf\n# nThread 1 nGpus {} minBytes 1073741824 maxBytes 1073741824 "
      "step: 2(factor)\n# Using devices\n",
      program, gpus_per_process);
}

std::string rank_line(int rank, std::string_view host, int device, int pid) {
  return fmt::format("#  Rank {} Group 0 Pid {} on {} device {} [0000:{}0:00] Test GPU\n", rank, pid, host,
                     device, device + 1);
}

std::string hypercube(int processes, int gpus_per_process, int wrong) {
  std::string log = opening("hypercube", gpus_per_process);
  for (int rank = 0; rank < processes * gpus_per_process; ++rank)
    log += rank_line(rank, "ash", rank, rank / gpus_per_process);
  return log + header +
         fmt::format(
             "1073741824 268435456 float      -1 3579.1 300.00 300.00 {0} 3579.1 300.00 300.00 {0}\n"
             "# Out of bounds values : {0} {1}\n",
             wrong, wrong > 0 ? "FAILED" : "OK");
}

std::ptrdiff_t count_faults(const shakedown::Run& run, Kind fault) {
  return std::ranges::count(run.results, fault, &Result::fault);
}

TEST(NcclMessages, TellAWrongSetUpByItsMostSpecificWords) {
  for (const auto& [message, fix] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2 : CUDA error 2 'out of memory'",
            "NCCL_NVLS_ENABLE=0"},
           {"MNNVL (cliqueSize 8) is available but not working on this system. Check the IMEX channel",
            "imex"},
           {"invalid usage / Try selecting NICs of only one link type using NCCL_IB_HCA", "NCCL_IB_HCA"},
           {"invalid usage / Duplicate GPU detected : rank 0 and rank 1", "one rank for each GPU"},
           {"Cuda failure 2 'out of memory'", "stop other jobs"},
           {"invalid usage (run with NCCL_DEBUG=WARN for details)", "NCCL_DEBUG=WARN"}}) {
    EXPECT_NE(nccl_setup_problem(message).value_or(SetupAdvice{}).fix.find(fix), std::string::npos)
        << message;
  }
  for (const char* message : {"", "remote process exited or there was a network error",
                              "unhandled cuda error", "Cuda failure 'uncorrectable ECC error encountered'"}) {
    EXPECT_FALSE(nccl_setup_problem(message)) << message;
  }
}

TEST(ImportNccl, ReadsARowWhoseRedopCellIsBlank) {
  const std::string log = hypercube(8, 1, 0);
  const Figures figures{{"ash hypercube_8ranks_1GiB", 300}};
  EXPECT_EQ(figures_of(imported(log)), figures);
  EXPECT_EQ(figures_of(imported(log.substr(log.find("# nThread")))), figures);
  EXPECT_EQ(figures_of(imported(replaced(log, "-1 ", "-1ash:1:1 [0] NCCL INFO Connected\n "))), figures);
  const std::string without_root = replaced(replaced(log, " root", ""), " -1", "");
  EXPECT_EQ(figures_of(imported(without_root)), figures);
  EXPECT_EQ(count_with(imported(replaced(log, "1073741824 2", "1.07e9 2")), Status::not_run), 1);
}

TEST(ImportNccl, HypercubesWrongValuesOnlyWarnWithFourGpusInAProcess) {
  const std::string misreport = hypercube(1, 4, 5000);
  for (const std::string& log : {misreport, misreport.substr(misreport.find("# Using")),
                                 misreport + " .. ash pid 1: Test failure common.cu:1\n" +
                                     "srun: error: ash: task 0: Exited with exit code 1\n"}) {
    const auto run = imported(log);
    ASSERT_EQ(run.results.size(), 1U) << log;
    EXPECT_EQ(run.results[0].status, Status::measured);
    EXPECT_EQ(notes_on(run, "hypercube_perf").size(), 1U);
  }
  for (const std::string& log :
       {hypercube(1, 2, 5000), hypercube(4, 1, 5000), replaced(misreport, "hypercube", "all_gather")}) {
    EXPECT_EQ(count_faults(imported(log), Kind::corrupt), 1) << log;
  }
  EXPECT_EQ(count_faults(imported(misreport + "ash: Test CUDA failure a.cu:1 'ECC error'\n"), Kind::crash),
            1);
}

TEST(ImportNccl, AWrongSetUpIsOneFindingAndNoFault) {
  const std::string remote = "ash: Test NCCL failure common.cu:1 'remote process exited'\n";
  for (const auto& [lines, fix] : std::initializer_list<std::pair<std::string, std::string>>{
           {"elm: Test NCCL failure common.cu:1 'invalid usage (run with NCCL_DEBUG=WARN) / '\n",
            "nccl.conf"},
           {remote + "elm:1:1 [0] nvls.cc:1 NCCL WARN Failed to bind NVLink SHARP (NVLS) Multicast\n",
            "NVLS"},
           {"elm:1:1 [0] a.cc:1 NCCL WARN Try selecting NICs of only one link type\n", "NCCL_IB_HCA"},
           {remote + "elm: Test CUDA failure common.cu:1 'out of memory'\n", "stop other jobs"},
           {"Invalid number of GPUs: 8 requested but only 4 were found.\n" + remote, "nvidia-smi -L"}}) {
    const std::string log = nccl_opening + lines;
    const auto run = imported(log + replaced(log, "ash", "oak"));
    EXPECT_EQ(run.results.size(), 2U) << lines;
    EXPECT_EQ(count_with(run, Status::not_run), 2) << lines;
    const auto notes = notes_on(run, fix);
    ASSERT_EQ(notes.size(), 1U) << lines;
    EXPECT_EQ(notes[0].results, (std::vector<std::size_t>{0, 1}));
    EXPECT_FALSE(notes[0].host);
  }
}

TEST(ImportNccl, AWrongSetUpNeverHidesAFault) {
  const std::string warning = "ash:1:1 [0] a.cc:1 NCCL WARN Cuda failure 'out of memory'\n";
  const std::string remote = "ash: Test NCCL failure common.cu:1 'remote process exited'\n";
  const auto ecc = imported(nccl_opening + warning + remote + "elm: Test CUDA failure a.cu:1 'ECC error'\n");
  EXPECT_EQ(ecc.results.at(0).suspects, (std::vector<Suspect>{{.host = 1}}));
  EXPECT_EQ(count_faults(imported(nccl_opening + warning + nccl_rows + remote), Kind::crash), 1);
  EXPECT_EQ(figures_of(imported(nccl_opening + warning + nccl_rows + nccl_ending)), nccl_figures);
}

TEST(ImportNccl, AnErrorThatEveryHostHasBlamesNoneOfThem) {
  const auto run = imported(nccl_opening + "ash: Test CUDA failure a.cu:1 'unknown error'\n" +
                            "elm: Test CUDA failure a.cu:1 'unknown error'\n");
  EXPECT_EQ(run.results.at(0).fault, Kind::crash);
  EXPECT_TRUE(run.results[0].suspects.empty());
}

// The lines of several processes, each in its own order, mixed at random after all have begun.
std::string mixed(const Names& outputs, std::mt19937& random) {
  std::string log;
  std::vector<std::vector<std::string_view>> lines;
  std::vector<std::size_t> turns;
  for (const std::string& output : outputs) {
    lines.push_back(split(trim(output), '\n'));
    log.append(lines.back().front()) += '\n';
    turns.insert(turns.end(), lines.back().size() - 1, lines.size() - 1);
  }
  std::ranges::shuffle(turns, random);
  std::vector<std::size_t> next(outputs.size(), 1);
  for (const std::size_t turn : turns) log.append(lines[turn][next[turn]++]) += '\n';
  return log;
}

TEST(ImportNccl, ProcessesThatAreAllRankZeroAreAWrongSetUpHoweverTheirLinesMix) {
  const std::string table = header + row + "# Out of bounds values : 0 OK\n";
  std::mt19937 random{3};
  for (int round = 0; round < 300; ++round) {
    Names outputs;
    for (int process = 0; process < 2 + round % 3; ++process) {
      const bool fails = process > 0 && round % 2 == 0;
      outputs.push_back(opening("all_reduce") + rank_line(0, "ash", 0, process) +
                        (fails ? "ash: Test NCCL failure common.cu:780 'unhandled cuda error'\n" : table));
    }
    const std::string log = mixed(outputs, random);
    const auto run = imported(log);
    ASSERT_EQ(host_names(run), Names{"ash"}) << log;
    ASSERT_EQ(run.inventory.hosts[0].gpus.size(), 1U) << log;
    ASSERT_EQ(count_with(run, Status::not_run), std::ssize(run.results)) << log;
    ASSERT_EQ(notes_on(run, "MPI=1").size(), 1U) << log;
  }
}

TEST(ImportNccl, CopiesOnSeveralHostsAreNotReadAsOneRunBetweenThem) {
  const std::string ranks = rank_line(0, "ash", 0, 1) + rank_line(1, "ash", 1, 1);
  const auto run = imported(opening("all_reduce", 2) + opening("all_reduce", 2) + ranks +
                            replaced(ranks, "ash", "elm") + header + row + row + nccl_ending + nccl_ending);
  EXPECT_EQ(host_names(run), (Names{"ash", "elm"}));
  EXPECT_EQ(figures_of(run), Figures{});
  EXPECT_EQ(notes_on(run, "as rank 0").size(), 1U);
}

TEST(ImportNccl, LabelledTasksThatAreAllRankZeroAreAWrongSetUp) {
  const std::string output = opening("all_reduce") + rank_line(0, "ash", 0, 1) +
                             "ash: Test NCCL failure common.cu:780 'unhandled cuda error'";
  const auto run =
      imported("0: " + replaced(output, "\n", "\n0: ") + "\n1: " + replaced(output, "\n", "\n1: "));
  EXPECT_EQ(count_with(run, Status::not_run), 2);
  EXPECT_EQ(notes_on(run, "as rank 0").at(0).host, 0U);
}

TEST(ImportNccl, ARunThatWasCutShortDoesNotSpoilTheNext) {
  const auto run = imported(nccl_opening + nccl_opening + "elm: Test timeout (60s) common.cu:1\n" + nccl_log);
  EXPECT_EQ(count_with(run, Status::not_run), 1);
  EXPECT_EQ(count_faults(run, Kind::hang), 1);
  EXPECT_EQ(figures_of(run), nccl_figures);
}

TEST(ImportNccl, AShortenedListHasTheHighestRankPlusOne) {
  const std::string start = opening("sendrecv") + rank_line(0, "n1", 0, 1) + rank_line(1, "n1", 1, 2);
  const std::string table = header + row + nccl_ending;
  for (const std::string gap : {"...\n", "# [...]\n", ""}) {
    const auto run = imported(join({start, gap, rank_line(127, "n32", 3, 3), table}, ""));
    EXPECT_EQ(figures_of(run), (Figures{{"n1 sendrecv_128ranks_1GiB", 300}}));
    EXPECT_EQ(run.tasks[0].test->metric, "nccl/sendrecv/32hosts/128");
    EXPECT_EQ(notes_on(run, "shortened").size(), 1U);
  }
  // Each task saw only its own GPU, so nothing shows how many a host has.
  const auto bound = imported(replaced(start, "device 1", "device 0") + rank_line(127, "n32", 0, 3) + table);
  EXPECT_EQ(bound.tasks[0].test->metric, "nccl/sendrecv/2hosts/128");
  const auto open_ended = imported(start + rank_line(2, "n2", 0, 3) + "...\n" + table);
  EXPECT_EQ(open_ended.tasks[0].test->tolerance, Tolerance::advisory);
}

TEST(ImportNccl, ARunCutShortLacksTheLargestSizeThatItWouldHaveReached) {
  const std::string log = replaced(nccl_opening, "maxBytes 67108864", "maxBytes 68719476736") +
                          "# Reducing maxBytes to 26549638485 due to memory limitation\n";
  EXPECT_EQ(imported(log).tasks.at(0).test->bytes, 16 * GiB);
}

TEST(ImportNccl, KeepsNcclsVersion) {
  for (const std::string& log :
       {"# nccl-tests version 2.17.6 nccl-headers=22703 nccl-library=22807\n" + nccl_log,
        replaced(nccl_log, "#      size", "NCCL version 2.28.7+cuda13.0\n#      size")}) {
    EXPECT_EQ(imported(log).inventory.hosts.at(1).versions.at("nccl"), "2.28.7");
  }
}

TEST(ImportNccl, NamesTheGpusOfARunInOneHostThatLeftSomeOut) {
  const auto run_of = [](const std::string& ranks) {
    return opening("sendrecv") + ranks + header + row + nccl_ending;
  };
  const auto run =
      imported(run_of(rank_line(0, "ash", 0, 1) + rank_line(1, "ash", 1, 2) + rank_line(2, "ash", 2, 3)) +
               run_of(rank_line(0, "ash", 2, 1) + rank_line(1, "ash", 0, 2)) +
               run_of(rank_line(0, "ash", 2, 1) + rank_line(1, "elm", 1, 2)));
  EXPECT_TRUE(run.tasks.at(0).test->gpus.empty());
  EXPECT_EQ(run.tasks.at(1).test->gpus, (std::vector{0, 2}));
  EXPECT_TRUE(run.tasks.at(2).test->gpus.empty());
}

TEST(ImportNccl, AGpuIsListedOnceWhicheverLogsShowIt) {
  const std::string old_version = replaced(replaced(nccl_log, "0000:", "0x"), ":00]", "]");
  const std::string copies = "# host ash\ngpu0_to_gpu0_by_sm 700\n";
  const std::string nvbandwidth = replaced(nvbandwidth_log, "oak", "ash");
  for (const std::string& other : {old_version, copies, nvbandwidth}) {
    const std::vector<Gpu> gpus = imported(other + nccl_log).inventory.hosts.at(0).gpus;
    ASSERT_EQ(gpus.size(), 2U) << other;
    EXPECT_EQ(gpus[0].model, "Test GPU");
    EXPECT_EQ(gpus[1].pci, "0000:43:00.0");
  }
}

TEST(ImportNccl, RefusesAHostWithTooManyGpusForAJournal) {
  std::string log;
  for (std::size_t rank = 0; rank <= most_gpus_of_host; ++rank)
    log += fmt::format("# Rank {} on ash [0x00] GPU\n", rank);
  EXPECT_THROW(imported(log), UsageError);
}

TEST(ImportPlan, IsSplitIntoPartsOfBoundedSize) {
  for (const std::size_t hosts : {1U, 5000U}) {
    const Task task{.test = std::make_shared<const shakedown::Test>(),
                    .hosts = std::vector<std::size_t>(hosts)};
    std::vector<Task> tasks(2500 / (hosts > 1 ? 10 : 1), task);
    for (std::size_t index = 0; index < tasks.size(); ++index) tasks[index].hosts[0] = index;
    std::size_t next = 0;
    for (const Step& part : split_plan(tasks)) {
      EXPECT_LE(part.size(), 1000U);
      EXPECT_LE(part.size() * hosts, 100'000U);
      for (const Task& planned : part) EXPECT_EQ(planned.hosts[0], next++);
    }
    EXPECT_EQ(next, tasks.size());
  }
}

}  // namespace
}  // namespace shakedown::logs
