#include "tests/sim/board.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>

#include "core/error.hpp"
#include "tests/sim/scenario.hpp"
#include "tests/sim/topology_xml.hpp"
#include "topology/describe.hpp"

namespace shakedown::sim {
namespace {

// hwloc keeps only a link's speed, and Gen3 x16 is as fast as Gen4 x8. A GPU is taken to have all its lanes,
// and anything else to be at most a generation behind the platform.
PcieLink link_of_speed(double gb_per_s, bool is_gpu) {
  const int newest = scenario().platform.pcie_generation;
  if (gb_per_s <= 0) return {newest, 16};
  std::vector<PcieLink> links;
  for (int generation = 1; generation <= 6; ++generation) {
    for (int width = 1; width <= 16; width *= 2) links.push_back({generation, width});
  }
  return std::ranges::min(links, {}, [&](const PcieLink& link) {
    return std::tuple{std::lround(10 * std::abs(std::log(link.gb_per_s() / gb_per_s))),
                      !is_gpu && link.generation < newest - 1, -link.width};
  });
}

std::map<std::string, double> bridge_speeds(hwloc_topology_t tree) {
  std::map<std::string, double> speeds;
  for (hwloc_obj_t bridge = nullptr; (bridge = hwloc_get_next_bridge(tree, bridge)) != nullptr;) {
    if (bridge->attr->bridge.upstream_type != HWLOC_OBJ_BRIDGE_PCI) continue;
    const auto& pci = bridge->attr->bridge.upstream.pci;
    speeds[fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func)] = pci.linkspeed;
  }
  return speeds;
}

// From the device up, each two addresses are the ends of one link.
void add_links(Board& board, const std::string& part, const PciDevice& device,
               const std::map<std::string, double>& speeds) {
  const bool is_gpu = part.starts_with("gpu");
  std::vector<std::string> upward{device.pci};
  upward.insert(upward.end(), device.bridges.rbegin(), device.bridges.rend());
  Links& links = board.links_above[part];
  for (std::size_t lower = 0; lower < upward.size(); lower += 2) {
    const auto [entry, is_new] = board.link_at.try_emplace(upward[lower], board.links.size());
    const std::size_t link = entry->second;
    if (is_new) {
      board.links.push_back(lower == 0 ? Board::Link{link_of_speed(device.link_gb_per_s, is_gpu), part}
                                       : Board::Link{link_of_speed(speeds.at(upward[lower]), false)});
    }
    if (lower + 1 < upward.size()) board.link_at.try_emplace(upward[lower + 1], link);
    if (is_gpu) board.links[link].gpus_below.push_back(part);
    links.insert(links.begin(), link);
  }
}

// As NCCL does: an RDMA adapter, the fastest, then the nearest, and among equals the least used.
void choose_nics(Board& board) {
  std::map<int, int> users;
  for (const UnseenGpu& gpu : board.host.unseen_gpus) {
    const auto cost = [&](const Nic& nic) {
      const auto apart = std::ranges::mismatch(gpu.bridges, nic.bridges).in1;
      return std::tuple{!nic.rdma,
                        -nic.link_gb_per_s,
                        gpu.bridges.end() - apart,
                        nic.numa != gpu.numa,
                        nic.pci.substr(0, 7) != gpu.pci.substr(0, 7),
                        users[nic.index]};
    };
    const int nic = std::ranges::min_element(board.host.nics, {}, cost)->index;
    board.nic_of_gpu.push_back(nic);
    ++users[nic];
  }
  for (const UnseenGpu& gpu : board.host.unseen_gpus) {
    const Nic& own = *board.host.find_nic(board.nic_of_gpu.at(static_cast<std::size_t>(gpu.index)));
    for (const Nic& nic : board.host.nics) {
      if (nic.rdma && nic.model == own.model && gpu.shares_switch_with(nic) && users[nic.index]++ == 0)
        board.extra_nics_of_gpu[gpu.index].push_back(nic.index);
    }
  }
  const auto rdma = std::ranges::find_if(board.host.nics, &Nic::rdma);
  if (rdma != board.host.nics.end()) board.first_rdma_nic = rdma->index;
}

void make_up_nics(Board& board) {
  for (int nic = 0; nic < std::max<std::ptrdiff_t>(std::ssize(board.host.unseen_gpus), 1); ++nic) {
    board.links_above[nic_part(nic)] = {board.links.size()};
    board.links.push_back({link_of_speed(0, false), nic_part(nic)});
    board.nic_of_gpu.push_back(nic);
  }
}

Board read_board(const std::string& xml) {
  const topology::Tree tree = topology::load_xml(xml);
  if (!tree)
    throw UsageError{"scenario: hwloc cannot read the topology", "export one with `lstopo FILE.xml`"};
  Board board{.host = topology::describe(tree.get())};
  topology::number_in_pci_order(board.host.unseen_gpus);
  topology::number_in_pci_order(board.host.nics);
  const auto speeds = bridge_speeds(tree.get());
  for (const UnseenGpu& gpu : board.host.unseen_gpus) add_links(board, gpu_part(gpu.index), gpu, speeds);
  for (const Nic& nic : board.host.nics) add_links(board, nic_part(nic.index), nic, speeds);
  board.host.nics.empty() ? make_up_nics(board) : choose_nics(board);
  return board;
}

}  // namespace

const Board& board_of(int host) {
  static std::mutex lock;
  static std::map<std::string, Board> by_xml;
  static std::map<int, const Board*> by_host;
  const std::lock_guard guard{lock};
  const Board*& board = by_host[host];
  if (board == nullptr) {
    const std::string xml = built_topology(host);
    if (!by_xml.contains(xml)) by_xml.emplace(xml, read_board(xml));
    board = &by_xml.at(xml);
  }
  return *board;
}

Links below_the_fork(const Links& links, const Links& others) {
  return {std::ranges::mismatch(links, others).in1, links.end()};
}

}  // namespace shakedown::sim
