#include "tests/sim/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "model/inventory.hpp"

namespace shakedown::sim {
namespace {

constexpr const char* host_variable = "SHAKEDOWN_SIMULATED_HOST";

const std::vector<std::string> faults_with_values{
    "pcie_width", "pcie_gen",     "nvlinks_down",   "slow_nic",      "slow_pcie",      "slow_hbm",
    "throttle",   "bridge_width", "slow_nvlink",    "slow_at_first", "drift",          "rare_corruption",
    "memory_mib", "lockable_kib", "nvlinks_fitted", "nvlink_bridge", "slow_nccl_start"};
const std::vector<std::string> plain_faults{"corrupt",
                                            "crash",
                                            "hang",
                                            "missing",
                                            "segfault",
                                            "lost_copy",
                                            "misplaced_pages",
                                            "no_peer_access",
                                            "mig",
                                            "other_process",
                                            "ecc_errors",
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
                                            "nvls_bind_fails",
                                            "throws",
                                            "killed_for_memory"};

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

Fault read_fault(const Json& json, const Scenario& read) {
  require_known_keys(json, {"host", "part", "fault", "value", "during"});
  Fault fault{json.value("host", "*"), json.value("part", "*"), json.at("fault"), 0,
              json.value("during", "")};
  if (contains(faults_with_values, fault.fault)) {
    fault.value = json.at("value");
    require(fault.value > 0 || fault.fault == "nvlinks_down" || fault.fault == "nvlinks_fitted",
            fault.fault + " needs a value above 0", "correct it");
  } else {
    require(contains(plain_faults, fault.fault), "unknown fault " + printable(fault.fault),
            "use " + join(faults_with_values) + ", " + join(plain_faults));
  }
  bool host_exists = fault.host == "*";
  for (int host = 0; host < read.hosts; ++host)
    host_exists |= fault.host == read.name_of(host) || fault.host == fmt::format("node{}", host + 1);
  require(host_exists, "there is no host " + printable(fault.host), "name one of the scenario's hosts, or *");
  const auto device =
      part_number(fault.part, "gpu") ? part_number(fault.part, "gpu") : part_number(fault.part, "nic");
  require(fault.part == "*" || part_number(fault.part, "numa") ||
              (device && (*device < read.gpus || !read.topologies.empty())),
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
  require_known_keys(json, {"platform", "hosts", "gpus", "noise", "seed", "names", "topology", "faults"});
  const std::string name = json.value("platform", "hgx-h100");
  const auto platform = std::ranges::find(platforms(), name, &Platform::name);
  require(platform != platforms().end(), "unknown platform " + printable(name),
          "use hgx-a100, hgx-h100, hgx-h200, hgx-b200 or pcie-h100");

  Scenario read{.platform = *platform, .names = json.value("names", std::vector<std::string>{})};
  read.hosts = json.value("hosts", std::max(1, static_cast<int>(read.names.size())));
  read.gpus = json.value("gpus", 8);
  read.noise = json.value("noise", 0.0);
  read.seed = json.value("seed", std::uint64_t{1});
  require(read.hosts >= 1 && read.gpus >= 0 && read.gpus <= 16 && read.noise >= 0 && read.noise < 1,
          "hosts, gpus or noise is out of range", "use 1 host or more, 0 to 16 GPUs and a noise under 1");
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
    const bool is_for_any_part =
        fault == "slow_nic" || fault.starts_with("port_") || fault == "misplaced_pages";
    if (planted.part != part && !(planted.part == "*" && (is_for_any_part || part.starts_with("gpu"))))
      continue;
    if (planted.host == "*" || planted.host == name_of(host) ||
        planted.host == fmt::format("node{}", host + 1))
      return &planted;
  }
  return nullptr;
}

double Scenario::value(int host, const std::string& part, std::string_view fault, double otherwise) const {
  const Fault* planted = find(host, part, fault);
  return planted != nullptr ? planted->value : otherwise;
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

void set_this_host(int host) { setenv(host_variable, std::to_string(host).c_str(), 1); }

std::string worker_name() {
  const std::string command = read_if_present("/proc/self/cmdline").value_or("");
  const auto words = split(command, '\0');
  return words.size() > 2 && words[1] == "worker" ? std::string{words[2]} : "";
}

double noise_factor() {
  // Seeded by the host and the worker, so that a scenario gives the same figures every time.
  static std::mt19937_64 random{
      std::hash<std::string>{}(fmt::format("{} {} {}", scenario().seed, this_host(), worker_name()))};
  return std::max(0.1, 1 + scenario().noise * std::normal_distribution<double>{}(random));
}

}  // namespace shakedown::sim
