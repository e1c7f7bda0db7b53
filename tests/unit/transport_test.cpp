#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "judged_fleet.hpp"
#include "model/transports.hpp"
#include "run/tcp_traffic.hpp"

namespace shakedown::fleets {
namespace {

NcclChoices read_log(std::initializer_list<std::string> messages) {
  NcclChoices choices;
  for (const std::string& message : messages)
    choices.read_log_line("elm:41:57 [0] NCCL INFO " + message + "\n");
  return choices;
}

TEST(NcclLog, GivesTheTransportsAndWhetherGpuDirectIsUsed) {
  const NcclChoices direct = read_log({"Channel 00/1 : 1[0] -> 0[0] [receive] via NET/IB/0/GDRDMA/Shared",
                                       "Channel 00/1 : 0[0] -> 1[0] [send] via NET/IB/0/Shared",
                                       "Channel 03/0 : 0[0] -> 1[1] via P2P/CUMEM/read",
                                       "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct",
                                       "TUNER/Plugin: loaded via /opt/lib/tuner.so"});
  EXPECT_EQ(direct.transports, (std::set<std::string>{"NET/IB", "P2P", "SHM"}));
  EXPECT_FALSE(direct.receives_through_host_memory);
  const NcclChoices staged = read_log({"Channel 00/0 : 1[0] -> 0[0] [receive] via NET/AWS Libfabric/2"});
  EXPECT_EQ(staged.transports, std::set<std::string>{"NET/AWS Libfabric"});
  EXPECT_TRUE(staged.receives_through_host_memory);
  const NcclChoices sockets = read_log({"Channel 00/0 : 1[0] -> 0[0] [receive] via NET/Socket/0"});
  EXPECT_EQ(sockets.transports, std::set<std::string>{nccl_sockets});
  EXPECT_FALSE(sockets.receives_through_host_memory);
}

TEST(NcclLog, GivesTheLatestAlgorithmByNameInOldVersionsToo) {
  const NcclChoices recent =
      read_log({"AllReduce: 4 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}",
                "AllReduce: 1073741824 Bytes -> Algo NVLS proto SIMPLE channel{Lo..Hi}={0..15}"});
  EXPECT_EQ(recent.algorithm + " " + recent.protocol, "NVLS SIMPLE");
  const NcclChoices old = read_log({"1048576 Bytes -> Algo 0 proto 1 time 61.5"});
  EXPECT_EQ(old.algorithm + " " + old.protocol, "TREE LL128");
}

TEST(NcclLog, YieldsNothingFromLinesThatAreNotAtLevelInfo) {
  std::mt19937 random{5};
  constexpr std::array pieces{"Channel ", " via ", "NET",       "/", " Bytes -> Algo ",
                              " proto ",  "99",    "[receive]", " "};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string message;
    for (auto count = random() % 9; count > 0; --count) message += pieces.at(random() % pieces.size());
    EXPECT_LE(read_log({message}).transports.size(), 1U);
    NcclChoices choices;
    choices.read_log_line("elm:41:57 [0] a.cc:1 NCCL WARN " + message);
    EXPECT_TRUE(choices.transports.empty() && choices.algorithm.empty()) << message;
  }
}

// Gives each result the transport, and says that these hosts lacked GPUDirect.
Fault over(const char* transport, const std::set<std::size_t>& without_gpudirect = {}) {
  return [=](const Run& run, const Task& task, Result& result) {
    Json details{{"transports", {transport}}};
    for (const std::size_t host : task.hosts) {
      if (without_gpudirect.contains(host))
        details["without_gpudirect"].push_back(run.inventory.hosts[host].name);
    }
    result.details = details;
  };
}

TEST(Transports, AHostWithoutGpuDirectIsNamedInOneWarning) {
  Fleet fleet{4, 2, {"rails"}};
  fleet.faults = {over("NET/IB")};
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.faults = {over("NET/IB", {2})};
  EXPECT_EQ(Judged{fleet}.warnings, Places{"run setup"});
  EXPECT_TRUE(Judged{fleet}.says("on node3, NCCL's rails went through host memory"));
}

TEST(Transports, SocketsDrawAWarningOnlyBesideRdma) {
  for (const auto& [suite, transport] :
       {std::pair{"nccl", nccl_sockets}, std::pair{"network", mpi_sockets}}) {
    Fleet fleet{3, 2, {suite}};
    fleet.faults = {over(transport)};
    EXPECT_EQ(Judged{fleet}.warnings, Places{"run setup"});
    EXPECT_TRUE(Judged{fleet}.says("TCP"));
    for (Host& host : fleet.inventory.hosts) {
      host.nics.clear();
      for (Gpu& gpu : host.gpus) gpu.nic.reset();
    }
    EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
  }
}

TEST(Transports, MpiAtTheSpeedOfAManagementPortIsSaidNotToHaveUsedTheFabric) {
  Fleet fleet{3, 2, {"network"}};
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.faults = {slow(of_metric("network/bandwidth"), 0.117 / 45)};
  EXPECT_EQ(Judged{fleet}.hosts, "PPP");
  EXPECT_TRUE(Judged{fleet}.says("beside 400 Gbit/s RDMA ports, so the fabric was probably not used"));
}

TEST(Transports, TheKernelCountsWhatArrivesByTcpAndNothingElse) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int sender = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener, name, size) | listen(listener, 1) | getsockname(listener, name, &size), 0);
  ASSERT_EQ(connect(sender, name, size), 0);
  const int receiver = accept(listener, nullptr, nullptr);
  std::array<int, 2> local{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, local.data()), 0);
  const Bytes before = run::bytes_received_by_tcp();
  std::array<char, 5000> data{};
  for (const auto& [from, to] : {std::pair{sender, receiver}, std::pair{local[0], local[1]}}) {
    ASSERT_EQ(send(from, data.data(), data.size(), 0), 5000);
    ASSERT_EQ(recv(to, data.data(), data.size(), MSG_WAITALL), 5000);
  }
  EXPECT_EQ(run::bytes_received_by_tcp() - before, 5000U);
  for (const int file : {listener, sender, receiver, local[0], local[1]}) close(file);
}

TEST(NcclSettings, ATopologyFileOnEveryRankIsNoWarning) {
  Fleet fleet{3, 2, {"rails"}};
  for (Rank& rank : fleet.inventory.ranks) rank.settings["NCCL_TOPO_FILE"] = "/opt/microsoft/ndv5-topo.xml";
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.inventory.ranks[1].settings.clear();
  EXPECT_TRUE(Judged{fleet}.says("differs between ranks"));
}

TEST(Rails, AreTunedExceptWhereTheUserSetAVariable) {
  Fleet fleet{2, 1, {"rails"}};
  EXPECT_EQ(fleet.run().tasks.front().test->environment.at("NCCL_IB_QPS_PER_CONNECTION"), "4");
  for (Rank& rank : fleet.inventory.ranks) rank.settings["NCCL_IB_QPS_PER_CONNECTION"] = "2";
  const auto environment = fleet.run().tasks.front().test->environment;
  EXPECT_FALSE(environment.contains("NCCL_IB_QPS_PER_CONNECTION"));
  EXPECT_EQ(environment.at("NCCL_NCHANNELS_PER_NET_PEER"), "8");
}

}  // namespace
}  // namespace shakedown::fleets
