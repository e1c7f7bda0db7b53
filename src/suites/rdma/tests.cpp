#include "suites/rdma/tests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/sites.hpp"

namespace shakedown::suites::raw_rdma {
namespace {

constexpr Bytes largest_message = MiB;
constexpr Bytes latency_message = 8;
// Hashed routes fill a leaf's uplinks to 89% with 4 for each NIC, 98% with 16 and 99.9% with 64.
constexpr int queue_pairs_for_uplinks = 64;

// Everything of an end that goes into its test.
std::string key_of(const End& end) {
  const Adapter& adapter = *end.adapter;
  std::string key =
      fmt::format("|{} {} {} {} {}", adapter.nic->index, end.gpu != nullptr ? end.gpu->index : -1,
                  adapter.nic->pci.empty(), adapter.is_secondary, adapter.left_out);
  for (const int port : adapter.ports) key += fmt::format(" {}", port);
  for (const auto& [name, value] : adapter.variables) key += fmt::format(" {}={}", name, value);
  return key;
}

Cell cell_of(Traffic traffic, const End& end, const std::string& reach) {
  const std::string memory = end.gpu != nullptr ? "GPU memory" : "host memory";
  const std::string what = traffic == Traffic::both_ways ? memory + ", both ways at once" : memory;
  const char* table = traffic == Traffic::uplinks
                          ? "RDMA writes from a whole leaf to another, each NIC's share"
                      : reach == "loopback"         ? "RDMA writes in loopback"
                      : reach == "in_host"          ? "RDMA writes between a host's adapters"
                      : traffic == Traffic::latency ? "RDMA write latency between hosts, round trip"
                                                    : "RDMA writes between hosts, slower direction";
  const bool is_shared = end.gpu != nullptr && end.adapter->gpus.size() > 1;
  return {table, what, nic_part(end.adapter->nic->index) + (is_shared ? " " + gpu_part(end.gpu->index) : "")};
}

std::vector<std::string> needs_of(Traffic traffic, const End& end) {
  const Nic& nic = *end.adapter->nic;
  std::vector<std::string> needs{nic_part(nic.index)};
  if (end.gpu != nullptr) needs.push_back(gpu_part(end.gpu->index));
  if (traffic == Traffic::latency) return needs;
  // Functions of one card share its link, as their bridge shows.
  if (!nic.bridges.empty()) needs.push_back(nic.bridges.back());
  if (end.gpu == nullptr) {
    // Four NDR adapters would outrun a socket's memory, and two may share a switch's one link to it.
    needs.push_back(numa_part(nic.numa.value_or(0)));
    return needs;
  }
  const auto [above_nic, above_gpu] = std::ranges::mismatch(nic.bridges, end.gpu->bridges);
  needs.insert(needs.end(), above_nic, nic.bridges.end());
  needs.insert(needs.end(), above_gpu, end.gpu->bridges.end());
  return needs;
}

}  // namespace

Seconds burst_time(Traffic traffic, const Options& options) {
  if (traffic == Traffic::latency) return Seconds{0.0005};
  // Flows that are added up must overlap, though a fleet's workers start some milliseconds apart.
  if (traffic == Traffic::uplinks) return Seconds{0.1};
  return Seconds{options.profile == Profile::full ? 0.05 : 0.01};
}

Json describe_end(const Adapter& adapter) {
  return {{"ports", adapter.ports}, {"variables", adapter.variables}};
}

Test TaskMaker::make_test(Traffic traffic, const std::vector<End>& ends, const char* reach) const {
  const bool is_latency = traffic == Traffic::latency;
  // A guess at opening the adapter, registering memory and connecting.
  constexpr Seconds setting_up{0.2};
  const bool is_loopback = ends.size() == 1;
  const char* memory = ends.front().gpu != nullptr ? "gpu" : "host";
  Test test{.name = fmt::format("rdma_{}", is_loopback ? reach : name_of(traffic)),
            .unit = is_latency ? "us" : "GB/s",
            .lower_is_better = is_latency,
            .execution = Execution::worker_per_nic,
            .expected = setting_up + (bursts + 1) * burst_time(traffic, options_),
            .metric = fmt::format("rdma/{}/{}/{}", name_of(traffic), memory, reach),
            .resource = Resource::nic,
            .tolerance = is_latency ? Tolerance::unjudged : Tolerance::link,
            .bytes = is_latency ? latency_message
                                : std::min(options_.size().value_or(largest_message), largest_message),
            .cell = cell_of(traffic, ends.front(), reach)};
  // Rails may be separate fabrics.
  const bool is_optional =
      (!is_loopback && ends.front().host == ends.back().host) ||
      std::ranges::any_of(ends, [](const End& end) { return end.adapter->is_secondary; });
  if (is_optional) test.tolerance = Tolerance::advisory;
  Json params{{"traffic", name_of(traffic)}, {"optional", is_optional}};
  if (traffic == Traffic::uplinks) {
    test.name = "uplinks";
    test.metric = uplink_flow_metric;
    test.tolerance = Tolerance::unjudged;
    params["queue_pairs"] = queue_pairs_for_uplinks;
    params["optional"] = ends.front().adapter->nic->index != ends.back().adapter->nic->index;
  }
  // Two hosts that are alike need one entry, and then a retest can give either of them a new partner.
  const bool are_alike = key_of(ends.front()) == key_of(ends.back());
  for (const End& end : std::span{ends}.first(are_alike ? 1 : 2)) {
    const Nic& nic = *end.adapter->nic;
    test.nics.push_back(nic.index);
    test.parts.push_back(nic_part(nic.index));
    if (end.gpu != nullptr) {
      test.gpus.push_back(end.gpu->index);
      test.parts.push_back(gpu_part(end.gpu->index));
    }
    params["ends"].push_back(describe_end(*end.adapter));
    // The speed of a software device is its CPU's.
    if (nic.pci.empty()) test.tolerance = Tolerance::unjudged;
    if (!end.adapter->left_out.empty()) test.skip = Skip{.reason = end.adapter->left_out};
  }
  for (auto part = test.parts.begin(); part != test.parts.end();) {
    const bool is_new = std::find(test.parts.begin(), part, *part) == part;
    if (is_new) test.name += "_" + *part;
    part = is_new ? std::next(part) : test.parts.erase(part);
  }
  test.params = params;
  return test;
}

Task TaskMaker::task(Traffic traffic, const std::vector<End>& ends) {
  const bool is_in_one_host = ends.front().host == ends.back().host;
  const char* reach = ends.size() == 1 ? "loopback" : is_in_one_host ? "in_host" : "pair";
  std::shared_ptr<const Test>& test =
      tests_[fmt::format("{} {}{}{}", name_of(traffic), reach, key_of(ends.front()), key_of(ends.back()))];
  if (!test) test = std::make_shared<const Test>(make_test(traffic, ends, reach));
  if (is_in_one_host) return {test, {ends.front().host}};
  return {test, {ends.front().host, ends.back().host}};
}

Task TaskMaker::not_applicable(std::size_t host, const std::string& name, const std::string& reason) {
  std::shared_ptr<const Test>& test = tests_[name + "|" + reason];
  if (!test)
    test = std::make_shared<const Test>(Test{.name = name, .skip = Skip{Status::not_applicable, reason}});
  return {test, {host}};
}

void Waves::add(Task task, Traffic traffic, const std::vector<End>& ends) {
  std::vector<Need> needs;
  for (const End& end : ends) {
    for (std::string& need : needs_of(traffic, end)) needs.emplace_back(end.host, std::move(need));
  }
  const auto free = std::ranges::find_if(taken_, [&](const std::set<Need>& taken) {
    return std::ranges::none_of(needs, [&](const Need& need) { return taken.contains(need); });
  });
  const auto wave = static_cast<std::size_t>(free - taken_.begin());
  steps_.resize(std::max(steps_.size(), wave + 1));
  taken_.resize(steps_.size());
  steps_[wave].push_back(std::move(task));
  taken_[wave].insert(needs.begin(), needs.end());
}

void Waves::move_to(std::vector<Step>& steps) {
  std::ranges::move(steps_, std::back_inserter(steps));
  *this = {};
}

}  // namespace shakedown::suites::raw_rdma
