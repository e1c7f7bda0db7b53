// From the kernel's line to the journal.

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "journal/reader.hpp"
#include "model/xid_lines.hpp"
#include "run/xid_log.hpp"
#include "run/xid_recorder.hpp"

namespace shakedown::run {
namespace {

constexpr const char* gpu0 = "0000:9b:00.0";

std::string gist_of(std::string_view line) {
  const auto xid = read_xid_line(line);
  if (!xid) return "none";
  const auto is_fatal = is_called_fatal(*xid);
  return fmt::format("{} {} {}{}", xid->from_switch ? "SXid" : "Xid", xid->number, xid->pci,
                     !is_fatal   ? ""
                     : *is_fatal ? " fatal"
                                 : " not fatal");
}

const std::vector<std::pair<std::string, std::string>> drivers_lines{
    {"NVRM: Xid (PCI:0000:9b:00): 119, pid=7, name=shakedown, Timeout after 6s", "Xid 119 0000:9b:00.0"},
    {"NVRM: Xid (0000:03:00): 14, Channel 00000001", "Xid 14 0000:03:00.0"},
    {"NVRM: Xid (PCI:0000:01:00 GPU-I:05): 94, pid=7, Contained: SM (0x1)", "Xid 94 0000:01:00.0"},
    {"NVRM: Xid (PCI:0019:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 01", "Xid 149 0019:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0019:01:00): 145, pid=7, name=a Fatal b, RLW_RXPIPE Nonfatal XC0 i0 Link 12",
     "Xid 145 0019:01:00.0 not fatal"},
    {"NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)",
     "Xid 154 0009:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)",
     "Xid 154 0009:01:00.0 not fatal"},
    {"NVRM: GPU 0000:91:00.0: GPU has fallen off the bus.", "Xid 79 0000:91:00.0"},
    {R"(NVRM: The NVIDIA GPU 0000:18:00.0\x0aNVRM: (PCI ID: 10de:2901) has\x0aNVRM: fallen off the bus and)",
     "Xid 79 0000:18:00.0"},
    {"nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up",
     "SXid 20034 0000:06:00.0 fatal"},
    {"nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32",
     "SXid 12028 0000:05:00.0 not fatal"},
    {"nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 20034, Severity 1 Engine instance 60", "none"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Data {0x10000000}", "none"},
    {"NVRM: GPU at PCI:0000:91:00: GPU-b6c3b2be", "none"},
    {"NVRM: Xid (invalid): 13, error", "none"},
    {"r8169 0000:03:00.0 eth0: RTL8168h, XID 541, IRQ 130", "none"},
    {"audit: comm=\"NVRM: Xid (PCI:0000:9b:00): 79,\"", "none"}};

TEST(XidLines, ReadsEachFormThatTheDriversWrite) {
  for (const auto& [line, gist] : drivers_lines) EXPECT_EQ(gist_of(line), gist) << line;
}

TEST(XidLines, ADamagedLineGivesNothingOrAWholeXidInPrintableText) {
  std::mt19937 random{1};
  for (int round = 0; round < 20'000; ++round) {
    std::string line = drivers_lines[random() % drivers_lines.size()].first;
    line[random() % line.size()] = static_cast<char>(random());
    if (round % 2 == 0) line.resize(random() % line.size());
    const auto xid = read_xid_line(line);
    if (!xid) continue;
    EXPECT_TRUE(xid->number > 0 && normal_pci_address(xid->pci) == xid->pci) << line;
    EXPECT_TRUE(std::ranges::none_of(xid->text, [](unsigned char letter) { return letter < ' '; })) << line;
  }
}

TEST(XidLog, GivesOnlyWhatWasLoggedAfterItWasOpened) {
  const std::string path = testing::TempDir() + "kmsg-" + std::to_string(getpid());
  const int kernel = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const auto say = [&](std::string_view text) { ASSERT_GT(write(kernel, text.data(), text.size()), 0); };
  say("4,1,10,-;NVRM: Xid (PCI:0000:9b:00): 79, of last week\n");
  XidLog log{open(path.c_str(), O_RDONLY)};
  unlink(path.c_str());
  EXPECT_TRUE(log.read_new().empty());
  say("6,2,20,-;eth0: up\n SUBSYSTEM=a;NVRM: Xid (PCI:0000:9b:00): 1,\n4,3,30,-,caller=T7;NVRM: Xid "
      "(PCI:0000:9b:00): 4");
  EXPECT_TRUE(log.read_new().empty());
  say("8, a; b\n");
  const std::vector<Xid> xids = log.read_new();
  ASSERT_EQ(xids.size(), 1U);
  EXPECT_EQ(xids[0].text, "NVRM: Xid (PCI:0000:9b:00): 48, a; b");
  close(kernel);
}

TEST(XidRepeats, AnEventAfterItsLineIsNoNewsButALineAfterItsEventIs) {
  XidRepeats repeats;
  EXPECT_TRUE(repeats.is_news({.pci = gpu0, .number = 13, .text = "line"}, Seconds{0}));
  EXPECT_FALSE(repeats.is_news({.pci = gpu0, .number = 13}, Seconds{0.01}));
  EXPECT_TRUE(repeats.is_news({.pci = "0000:01:00.0", .number = 13}, Seconds{0.01}));
  EXPECT_TRUE(repeats.is_news({.pci = gpu0, .number = 79}, Seconds{0.01}));
  EXPECT_TRUE(repeats.is_news({.pci = gpu0, .number = 79, .text = "line"}, Seconds{0.02}));
}

TEST(XidRepeats, AStormOfEightHoursTakesFewRecordsAndHidesNoFatalError) {
  XidRepeats repeats;
  int records = 0;
  for (int second = 0; second < 8 * 3600; ++second)
    records +=
        repeats.is_news({.pci = gpu0, .number = 145, .text = "RLW Nonfatal XC0"}, Seconds{second}) ? 1 : 0;
  EXPECT_EQ(records, 15);
  EXPECT_TRUE(repeats.is_news({.pci = gpu0, .number = 145, .text = "RLW Fatal XC0"}, Seconds{8 * 3600}));
}

class Recording : public testing::Test {
 protected:
  Recording() {
    Host host{.name = "node2"};
    host.gpus = {Gpu{{.index = 0, .pci = gpu0}}, Gpu{{.index = 1, .pci = "0000:aa:00.0"}}};
    journal.set_inventory({.hosts = {Host{.name = "node1"}, host}});
    journal.plan(Step(3, {.test = std::make_shared<const shakedown::Test>(), .hosts = {1}}));
    journal.mark_ready(0);
  }
  ~Recording() override { journal.discard(); }

  void place() { recorder.place({{.rank = 0, .host = 0}, {.rank = 1, .host = 1}, {.rank = 2, .host = 1}}); }
  void start(std::size_t task, int gpu) { recorder.see_order(2, RunTask{.task = task, .gpus = {gpu}}); }
  // As a reader of the journal finds it.
  Xid raise(const char* pci) {
    recorder.hear({1, XidSeen{{.pci = pci, .number = 31, .text = "line"}}});
    return journal::read(journal.directory()).xids.back();
  }

  journal::Journal journal{testing::TempDir() + "xids-" + std::to_string(getpid()), {}};
  XidRecorder recorder{journal};
};

TEST_F(Recording, TiesAnXidToTheTaskOfItsOwnGpuAndASwitchsToTheHostsLatest) {
  place();
  EXPECT_EQ(raise(gpu0).task, std::nullopt);
  start(0, 0);
  start(1, 1);
  const Xid xid = raise(gpu0);
  EXPECT_EQ(std::tuple(xid.host, xid.task, xid.number, xid.text), std::tuple(1U, 0U, 31, "line"));
  EXPECT_EQ(raise("0000:ff:00.0").task, 1U);
}

TEST_F(Recording, AnXidJustAfterAKilledWorkerBelongsToTheTaskThatFailed) {
  place();
  start(0, 0);
  journal.record(0, {.status = Status::timed_out, .fault = Kind::hang});
  start(1, 0);
  EXPECT_EQ(raise(gpu0).task, 0U);
}

TEST_F(Recording, KeepsWhatItHeardBeforeTheRanksWerePlaced) {
  recorder.hear({1, XidWatchNews{{.gpus = {0, 1}}}});
  recorder.hear({1, XidSeen{{.pci = gpu0, .number = 119}}});
  place();
  Bytes length = 0;
  const shakedown::Run resumed = journal::read_to_resume(journal.directory(), length).run;
  ASSERT_EQ(std::pair(resumed.xids.size(), resumed.xid_watches.size()), std::pair(1UL, 1UL));
  EXPECT_EQ(resumed.xid_watches[0].host, 1U);
  EXPECT_EQ(resumed.xid_watches[0].gpus, (std::vector{0, 1}));
}

}  // namespace
}  // namespace shakedown::run
