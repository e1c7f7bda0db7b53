#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "core/json_text.hpp"
#include "core/platform.hpp"
#include "model/setup_error.hpp"
#include "rdma/flow.hpp"
#include "topology/page_sizes.hpp"

namespace shakedown::rdma {
namespace {

Json to_json(const Port& port) {
  return {port.number, port.needs_global_route, port.lid, port.gid.bytes, port.mtu};
}

Port port_from(const Json& json) {
  return {.number = json[0],
          .needs_global_route = json[1],
          .lid = json[2],
          .gid = {.bytes = json[3]},
          .mtu = json[4]};
}

std::vector<std::pair<Port, Port>> match_ports(const std::vector<Port>& own, const Json& others) {
  std::vector<std::pair<Port, Port>> matched;
  for (const Json& other : others) {
    const auto same = std::ranges::find(own, port_from(other).number, &Port::number);
    if (same != own.end()) matched.emplace_back(*same, port_from(other));
  }
  if (matched.empty()) matched.emplace_back(own.front(), port_from(others.front()));
  return matched;
}

}  // namespace

Flow::Flow(const Device& device, Shape shape, const MakeBuffer& make_buffer)
    : device_{device},
      shape_{shape},
      slot_size_{platform::bytes_to_move(2 * slots() * shape.message) / (2 * slots())},
      pattern_{std::random_device{}()},
      buffer_{make_buffer(device, target_offset() + window())},
      completions_{verbs().create_cq(device.context(), static_cast<int>(slots()), nullptr, nullptr, 0)},
      local_key_{buffer_->region().lkey} {
  if (!completions_) refuse("make a completion queue on " + device.name(), errno);
  for (unsigned count = 0; count < shape.queue_pairs; ++count)
    queue_pairs_.emplace_back(device, completions_.get(), shape.depth);
  buffer_->fill(0, window(), pattern_);
  platform::stand_in(buffer_->data(), window(),
                     static_cast<double>(shape.message) / static_cast<double>(slot_size_));
}

Bytes Flow::target_offset() const {
  const Bytes page = topology::base_page_size();
  return (window() + page - 1) / page * page;
}

std::string Flow::offer() const {
  Json offer{{"seed", pattern_.seed},
             {"target", reinterpret_cast<std::uintptr_t>(buffer_->data() + target_offset())},
             {"key", buffer_->region().rkey}};
  for (const Port& port : device_.ports()) offer["ports"].push_back(to_json(port));
  for (const QueuePair& pair : queue_pairs_)
    offer["queue_pairs"].push_back({pair.identity().number, pair.identity().first_packet});
  return offer.dump();
}

void Flow::connect(const std::string& peers_offer) {
  const Json offer = Json::parse(peers_offer);
  peers_pattern_ = {offer.at("seed").get<std::uint64_t>()};
  peers_target_ = offer.at("target");
  peers_key_ = offer.at("key");
  poison();
  const auto ports = match_ports(device_.ports(), offer.at("ports"));
  for (std::size_t index = 0; index < queue_pairs_.size(); ++index) {
    const Json& peer = offer.at("queue_pairs").at(index);
    const auto& [own, other] = ports[index % ports.size()];
    queue_pairs_[index].connect(own, other, {peer[0], peer[1]});
  }
}

void Flow::post(std::size_t slot) const {
  const Bytes offset = slot * slot_size_;
  const ibv_sge from{reinterpret_cast<std::uintptr_t>(buffer_->data() + offset),
                     static_cast<std::uint32_t>(slot_size_), local_key_};
  queue_pairs_[slot % queue_pairs_.size()].post({slot, from, peers_target_ + offset, peers_key_});
}

Burst Flow::write_for(Seconds time) {
  Burst burst;
  burst.took = platform::time_on_host([&] {
    const Seconds end = platform::now() + time;
    for (std::size_t slot = 0; slot < slots(); ++slot) post(slot);
    std::array<ibv_wc, 16> done{};
    for (std::size_t in_flight = slots(); in_flight > 0;) {
      const int count = ibv_poll_cq(completions_.get(), done.size(), done.data());
      if (count == 0) continue;
      if (count < 0) refuse("poll " + device_.name(), EIO);
      const std::span completed{done.data(), static_cast<std::size_t>(count)};
      for (const ibv_wc& write : completed) {
        if (write.status != IBV_WC_SUCCESS) fail(write.status);
      }
      burst.writes += completed.size();
      if (platform::now() < end) {
        for (const ibv_wc& write : completed) post(write.wr_id);
      } else {
        in_flight -= completed.size();
      }
    }
  });
  return burst;
}

void Flow::fail(ibv_wc_status status) const {
  device_.require_active_ports();
  const std::string evidence =
      fmt::format("a write from {} ended with '{}'", device_.name(), verbs().wc_status_str(status));
  if (status == IBV_WC_RETRY_EXC_ERR) {
    throw RemoteError{
        "the link carries no data: " + evidence,
        "check the cables and switch ports of both ends; under RoCE, also their routes and MTU"};
  }
  const bool is_remote = status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR;
  if (buffer_->is_on_gpu() && (is_remote || status == IBV_WC_LOC_PROT_ERR)) {
    throw SetupError{{"the adapter cannot reach the GPU's memory",
                      "turn ACS off on the PCIe switches, and set the IOMMU to pass-through"},
                     evidence};
  }
  if (is_remote) throw RemoteError{evidence, "look for the adapters' errors in both hosts' kernel logs"};
  throw HardwareFault{evidence, "look for the adapter's errors in this node's kernel log"};
}

void Flow::check(const std::vector<std::string>& suspects) const {
  const std::string wrong = buffer_->find_wrong(target_offset(), window(), peers_pattern_);
  if (!wrong.empty()) throw WrongData{wrong, suspects};
}

void Flow::poison() { buffer_->fill(target_offset(), window(), peers_pattern_.poison()); }

}  // namespace shakedown::rdma
