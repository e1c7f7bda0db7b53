#include "tests/sim/scenario.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "model/inventory.hpp"

namespace shakedown::sim {
namespace {

constexpr const char* host_variable = "SHAKEDOWN_SIMULATED_HOST";
constexpr const char* launch_variable = "SHAKEDOWN_SIMULATED_LAUNCH";

const std::vector<std::string> faults_with_values{"pcie_width",
                                                  "pcie_gen",
                                                  "nvlinks_down",
                                                  "slow_nic",
                                                  "slow_pcie",
                                                  "slow_hbm",
                                                  "throttle",
                                                  "bridge_width",
                                                  "slow_nvlink",
                                                  "slow_at_first",
                                                  "drift",
                                                  "rare_corruption",
                                                  "memory_mib",
                                                  "lockable_kib",
                                                  "nvlinks_fitted",
                                                  "nvlink_bridge",
                                                  "slow_nccl_start",
                                                  "slow_path",
                                                  "identity",
                                                  "slow_cable",
                                                  "slow_gpudirect",
                                                  "bad_sm",
                                                  "slow_c2c",
                                                  "c2c_links_down",
                                                  "xid",
                                                  "sxid",
                                                  "recovery_action",
                                                  "nvlink_rate",
                                                  "nvlink_bit_errors",
                                                  "fabric_health_mask",
                                                  "aer_correctable",
                                                  "aer_uncorrectable",
                                                  "clique"};
const std::vector<std::string> plain_faults{"corrupt",
                                            "crash",
                                            "hang",
                                            "missing",
                                            "segfault",
                                            "lost_copy",
                                            "misplaced_pages",
                                            "no_peer_access",
                                            "c2c_errors",
                                            "fabric_not_ready",
                                            "no_imex",
                                            "imex_stopped",
                                            "mig",
                                            "other_process",
                                            "ecc_errors",
                                            "repair_pending",
                                            "sram_threshold",
                                            "nvml_sticks",
                                            "no_kernel_log",
                                            "replays",
                                            "nvlink_errors",
                                            "port_down",
                                            "port_errors",
                                            "no_nvml",
                                            "blocking_launches",
                                            "old_vbios",
                                            "nvlinks_asleep",
                                            "slowdown_blip",
                                            "small_shm",
                                            "off_the_bus",
                                            "port_ethernet",
                                            "port_counters_full",
                                            "port_drops_collectives",
                                            "port_drops_packets",
                                            "no_dmabuf",
                                            "no_peermem",
                                            "nvls_bind_fails",
                                            "throws",
                                            "killed_for_memory",
                                            "corrupts_sent_data"};

void require(bool condition, const std::string& cause, const std::string& fix) {
  if (!condition) throw UsageError{"scenario: " + cause, fix};
}

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void require_known_keys(const Json& object, const std::vector<std::string>& keys) {
  require(object.is_object(), "expected an object", "see docs/simulator.md");
  for (const auto& item : object.items())
    require(contains(keys, item.key()), "unknown key " + printable(item.key()), "use " + join(keys));
}

bool names_host(const Scenario& scenario, const std::string& name, int host) {
  return name == "*" || name == scenario.name_of(host) ||
         (name == fmt::format("node{}", host + 1) && !contains(scenario.names, name));
}

void require_host(const Scenario& read, const std::string& name) {
  bool exists = false;
  for (int host = 0; host < read.hosts; ++host) exists |= names_host(read, name, host);
  require(exists, "there is no host " + printable(name), "name one of the scenario's hosts, or *");
}

double clock_s() { return Seconds{std::chrono::steady_clock::now().time_since_epoch()}.count(); }

bool has_begun(const Fault& fault) {
  if (fault.after_s == 0) return true;
  const char* launch = std::getenv(launch_variable);
  return launch != nullptr && clock_s() - std::stod(launch) >= fault.after_s;
}

FatTree read_fabric(const Json& json) {
  require_known_keys(json, {"hosts_per_leaf", "uplinks", "spines", "routing"});
  FatTree tree{.hosts_per_leaf = json.at("hosts_per_leaf")};
  tree.uplinks = json.value("uplinks", tree.hosts_per_leaf);
  tree.spines = json.value("spines", tree.uplinks);
  require(tree.hosts_per_leaf >= 1, "hosts_per_leaf is out of range", "use 1 or more");
  require(tree.uplinks >= 1 && tree.uplinks <= 1024, "uplinks is out of range", "use 1 to 1024");
  require(tree.spines >= 1 && tree.spines <= tree.uplinks, "spines is out of range",
          "use from 1 to the number of uplinks");
  const std::string routing = json.value("routing", "adaptive");
  require(routing == "adaptive" || routing == "ecmp", "unknown routing " + printable(routing),
          "use adaptive or ecmp");
  tree.routing = routing == "ecmp" ? Routing::ecmp : Routing::adaptive;
  return tree;
}

Fault read_switch_fault(const Json& json, const Scenario& read) {
  require_known_keys(json, {"switch", "fault", "value", "after_s"});
  const Fault fault{.fault = json.at("fault"),
                    .value = json.at("value"),
                    .after_s = json.value("after_s", 0.0),
                    .switch_name = json.at("switch")};
  const FatTree& tree = read.fabric;
  require(tree.hosts_per_leaf > 0, "a switch's fault needs a fabric", "add the key fabric");
  constexpr int most_nics = 64;
  bool is_leaf = false;
  bool is_spine = false;
  for (int host = 0; host < read.hosts; host += tree.hosts_per_leaf) {
    for (int rail = 0; rail < (read.topologies.empty() ? read.gpus : most_nics); ++rail)
      is_leaf |= fault.switch_name == tree.leaf_of(host, rail);
  }
  for (int spine = 0; spine < tree.spines; ++spine)
    is_spine |= fault.switch_name == FatTree::spine_name(spine);
  require(is_leaf || is_spine, "there is no switch " + printable(fault.switch_name),
          "name one that `shakedown-sim cabling` prints");
  if (fault.fault == "uplinks_down") {
    require(
        is_leaf && fault.value >= 0 && fault.value <= tree.uplinks && fault.value == std::floor(fault.value),
        "uplinks_down is out of range", "name a leaf, and a whole number of its uplinks");
  } else {
    require(fault.fault == "slow_switch", "unknown fault of a switch " + printable(fault.fault),
            "use uplinks_down or slow_switch");
    require(fault.value > 0 && fault.value <= 1, "slow_switch is out of range", "use a fraction above 0");
  }
  return fault;
}

Fault read_fault(const Json& json, const Scenario& read) {
  if (json.contains("switch")) return read_switch_fault(json, read);
  require_known_keys(json, {"host", "part", "fault", "value", "during", "peer", "after_s"});
  Fault fault{.host = json.value("host", "*"),
              .part = json.value("part", "*"),
              .fault = json.at("fault"),
              .during = json.value("during", ""),
              .peer = json.value("peer", ""),
              .after_s = json.value("after_s", 0.0)};
  require(fault.after_s >= 0, "after_s is negative", "give the seconds from the launch to the fault");
  if (fault.fault == "bad_sm") {
    fault.value = json.at("value");
    require(fault.value >= 0 && fault.value < read.platform.sms && fault.value == std::floor(fault.value),
            "bad_sm is out of range", fmt::format("name an SM from 0 to {}", read.platform.sms - 1));
  } else if (contains(faults_with_values, fault.fault)) {
    fault.value = json.at("value");
    require(fault.value > 0 || fault.fault == "nvlinks_down" || fault.fault == "nvlinks_fitted",
            fault.fault + " needs a value above 0", "correct it");
  } else {
    require(contains(plain_faults, fault.fault), "unknown fault " + printable(fault.fault),
            "use " + join(faults_with_values) + ", " + join(plain_faults));
  }
  require_host(read, fault.host);
  const bool is_path = fault.fault == "slow_path";
  require(is_path == !fault.peer.empty(), "slow_path, and no other fault, has a peer",
          "name the path's two hosts as host and peer");
  if (is_path) {
    require_host(read, fault.peer);
    require(fault.part == "*" || part_number(fault.part, "nic"),
            "a path does not end at " + printable(fault.part), "name a NIC for one rail, or * for all");
  }
  const auto device =
      part_number(fault.part, "gpu") ? part_number(fault.part, "gpu") : part_number(fault.part, "nic");
  const int devices =
      read.gpus * (fault.part.starts_with("nic") ? std::max(1, read.platform.efas_per_gpu) : 1);
  require(fault.fault.find("c2c") == std::string::npos || read.platform.c2c_links > 0,
          read.platform.name + " has no C2C links", "use gh200 or gb200-nvl72");
  require(fault.part == "*" || part_number(fault.part, "numa") ||
              (device && (*device < devices || !read.topologies.empty())),
          "there is no part " + printable(fault.part), "name gpuN, nicN, numaN or *");
  return fault;
}

std::string read_topology(const std::string& given, const std::filesystem::path& beside) {
  if (given.starts_with('<')) return given;
  return read_file(
      std::filesystem::exists(given) ? std::filesystem::path{given} : beside.parent_path() / given, 64 * MiB);
}

Scenario load() {
  const char* path = std::getenv("SHAKEDOWN_SCENARIO");
  const Json json = path == nullptr ? Json::object() : parse_json(read_file(path, 64 * MiB), path);
  require_known_keys(json, {"platform", "hosts", "gpus", "gpus_per_switch", "noise", "spread", "seed",
                            "names", "topology", "fabric", "hosts_per_rack", "faults"});
  const std::string name = json.value("platform", "hgx-h100");
  const auto platform = std::ranges::find(platforms(), name, &Platform::name);
  std::vector<std::string> names;
  std::ranges::transform(platforms(), std::back_inserter(names), &Platform::name);
  require(platform != platforms().end(), "unknown platform " + printable(name), "use " + join(names));

  Scenario read{.platform = *platform, .names = json.value("names", std::vector<std::string>{})};
  read.hosts = json.value("hosts", std::max(1, static_cast<int>(read.names.size())));
  read.gpus = json.value("gpus", platform->gpus);
  read.noise = json.value("noise", 0.0);
  read.seed = json.value("seed", std::uint64_t{1});
  require(read.hosts >= 1 && read.gpus >= 0 && read.gpus <= 16 && read.noise >= 0 && read.noise < 1,
          "hosts, gpus or noise is out of range", "use 1 host or more, 0 to 16 GPUs and a noise under 1");
  read.spread = json.value("spread", 0.0);
  require(read.spread >= 0 && read.spread < 1, "spread is out of range", "use a fraction, such as 0.005");
  read.gpus_per_switch = json.value("gpus_per_switch", 1);
  require(read.gpus_per_switch >= 1, "gpus_per_switch is out of range", "use 1 or more");
  read.hosts_per_rack = json.value("hosts_per_rack", name == "gb200-nvl72" ? 18 : 0);
  require(read.hosts_per_rack >= 0, "hosts_per_rack is negative",
          "use 0 for no NVLink between hosts, or more");
  if (json.contains("fabric")) read.fabric = read_fabric(json["fabric"]);
  const Json topology = json.value("topology", Json::object());
  const Json by_host = topology.is_string() ? Json{{"*", topology}} : topology;
  for (const auto& item : by_host.items()) read.topologies[item.key()] = read_topology(item.value(), path);
  for (const Json& fault : json.value("faults", Json::array()))
    read.faults.push_back(read_fault(fault, read));
  return read;
}

}  // namespace

std::string Scenario::name_of(int host) const {
  const auto index = static_cast<std::size_t>(host);
  return index < names.size() ? names[index] : fmt::format("node{}", host + 1);
}

const Fault* Scenario::find(int host, const std::string& part, std::string_view fault) const {
  for (const Fault& planted : faults) {
    if (planted.fault != fault) continue;
    // * means every GPU, except for faults that only other parts can have.
    const bool is_for_any_part = fault == "slow_nic" || fault == "slow_cable" || fault.starts_with("port_") ||
                                 fault == "misplaced_pages";
    if (planted.part != part && !(planted.part == "*" && (is_for_any_part || part.starts_with("gpu"))))
      continue;
    if (names_host(*this, planted.host, host) && has_begun(planted)) return &planted;
  }
  return nullptr;
}

double Scenario::value(int host, const std::string& part, std::string_view fault, double otherwise) const {
  const Fault* planted = find(host, part, fault);
  return planted != nullptr ? planted->value : otherwise;
}

double Scenario::path_fraction(int host, const std::string& nic, int peer) const {
  double fraction = 1;
  for (const Fault& planted : faults) {
    if (planted.peer.empty() || (planted.part != "*" && planted.part != nic) || !has_begun(planted)) continue;
    const auto joins = [&](int one, int other) {
      return names_host(*this, planted.host, one) && names_host(*this, planted.peer, other);
    };
    if (joins(host, peer) || joins(peer, host)) fraction = std::min(fraction, planted.value);
  }
  return fraction;
}

FatTree Scenario::fabric_now() const {
  FatTree tree = fabric;
  for (const Fault& planted : faults) {
    if (planted.switch_name.empty() || !has_begun(planted)) continue;
    if (planted.fault == "slow_switch") tree.speeds[planted.switch_name] = planted.value;
    if (planted.fault == "uplinks_down")
      tree.uplinks_down[planted.switch_name] = static_cast<int>(planted.value);
  }
  return tree;
}

bool Scenario::plants(std::string_view fault) const {
  return std::ranges::find(faults, fault, &Fault::fault) != faults.end();
}

const Scenario& scenario() {
  static const Scenario loaded = [] {
    try {
      return load();
    } catch (const Json::exception& error) {
      throw UsageError{fmt::format("scenario: {}", error.what()), "see docs/simulator.md"};
    }
  }();
  return loaded;
}

int this_host() {
  const char* host = std::getenv(host_variable);
  return host != nullptr ? std::stoi(host) : 0;
}

std::optional<int> host_named_as_this_machine() {
  utsname system{};
  uname(&system);
  for (int host = 0; host < scenario().hosts; ++host) {
    if (scenario().name_of(host) == system.nodename) return host;
  }
  return std::nullopt;
}

void set_this_host(int host) { setenv(host_variable, std::to_string(host).c_str(), 1); }

void note_launch() { setenv(launch_variable, std::to_string(clock_s()).c_str(), 1); }

std::string worker_name() {
  static const std::string name = [] {
    const std::string command = read_if_present("/proc/self/cmdline").value_or("");
    const auto words = split(command, '\0');
    return words.size() > 2 && words[1] == "worker" ? std::string{words[2]} : "";
  }();
  return name;
}

double noise_factor() {
  // Seeded by the host and the worker, so that a scenario gives the same figures every time.
  static std::mt19937_64 random{
      std::hash<std::string>{}(fmt::format("{} {} {}", scenario().seed, this_host(), worker_name()))};
  return std::max(0.1, 1 + scenario().noise * std::normal_distribution<double>{}(random));
}

double lasting_offset(int host, std::string_view part, std::string_view respect) {
  if (scenario().spread == 0) return 1;
  std::minstd_rand random{
      std::hash<std::string>{}(fmt::format("{} {} {} {}", scenario().seed, host, part, respect))};
  return std::max(0.1, 1 + scenario().spread * std::normal_distribution<double>{}(random));
}

}  // namespace shakedown::sim
