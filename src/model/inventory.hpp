#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/json_text.hpp"
#include "core/units.hpp"

namespace shakedown {

// The OS's numbers of logical CPUs, ascending.
using Cpus = std::vector<int>;

struct NumaNode {
  int id = 0;  // The OS's number.
  // The job's cores here, each with its hardware threads. Empty for a node of memory only.
  std::vector<Cpus> cores;
  Bytes memory = 0;
  // False without memory, outside the job's cpuset, and for a GPU's own memory.
  bool holds_host_memory = false;
  // The other nodes, nearest first.
  std::vector<int> neighbours;
  int package = 0;

  Cpus cpus() const;
};

// Where a process runs and allocates.
struct Binding {
  int cpu_numa = 0;
  int memory_numa = 0;
  std::vector<Cpus> cores;

  Cpus cpus() const;
};

struct PciDevice {
  int index = 0;    // Among the host's devices of its kind, in PCI order.
  std::string pci;  // "0000:5d:00.0"
  std::string model;
  std::optional<int> numa;
  double link_gb_per_s = 0;          // As read while idle; 0 if unknown.
  std::vector<std::string> bridges;  // From the root port down.

  bool shares_switch_with(const PciDevice& other) const {
    return !bridges.empty() && !other.bridges.empty() && bridges.front() == other.bridges.front();
  }
};

struct Nic : PciDevice {
  std::string device;  // The RDMA device or else the interface: "mlx5_0", "eth0". Empty without a driver.
  bool rdma = false;
  bool active = false;  // One of its RDMA ports is up.
  JsonText facts;       // A NicState, from before the run.
  // The numbers of the RDMA ports that are up, ascending. Older journals leave it empty, and mean port 1.
  std::vector<int> active_ports;
  // The PCI address of the NIC that stands for this one: a virtual function's physical function, or the
  // member of its bond that has the RDMA device. Such a NIC has no cable to test or to count.
  std::string part_of;
};

// How one GPU reaches another.
struct PeerLink {
  int gpu = 0;
  bool accessible = false;
  // "nvswitch", "nvlink2" for two direct links, or "pcie". Only like kinds are compared.
  std::string kind;
};

struct Gpu : PciDevice {
  std::string uuid;
  int rank = 0;                 // Its owner.
  std::vector<int> visible_to;  // The ranks whose workers can open it.
  Binding binding;              // Its worker's.
  Bytes memory = 0;
  Bytes l2_cache = 0;
  int compute_capability = 0;  // 90 for 9.0.
  int sm_count = 0;            // 0 in older journals.
  bool mig = false;            // A slice of a GPU.
  std::vector<PeerLink> peers;
  std::optional<int> nic;       // The RDMA adapter of its rail.
  std::vector<int> extra_nics;  // Those that it drives together with `nic`: AWS p5 has four for each GPU.
  // A GpuState, from before the run.
  JsonText facts;

  const PeerLink* link_to(int peer) const;
  std::vector<int> all_nics() const;  // `nic`, then `extra_nics`.
};

// On the PCI bus, but not offered by CUDA.
struct UnseenGpu : PciDevice {
  bool withheld = false;  // By CUDA_VISIBLE_DEVICES, a cgroup or a container, not by a fault.
};

struct Host {
  std::string name;  // Unique within a run.
  std::string cpu_model;
  std::vector<NumaNode> numa_nodes;
  std::vector<Gpu> gpus;  // Indexes have gaps where a GPU is unseen.
  std::vector<UnseenGpu> unseen_gpus;
  std::vector<Nic> nics;
  std::vector<int> ranks;
  std::string no_gpu_reason;
  // Software and firmware that should be alike across a fleet: "kernel", "driver", "nccl".
  std::map<std::string, std::string> versions;
  std::string boot_id;                // The kernel's; it changes with each reboot.
  std::string slurm_node;             // Slurm's name for it, if Slurm started the job.
  std::string slurm_address;          // SLURM_TOPOLOGY_ADDR there: "spine.leaf1.node7".
  std::string slurm_address_pattern;  // "switch.switch.node"

  // These return null if there is no such part.
  const Gpu* find_gpu(int index) const;
  const Nic* find_nic(int index) const;
  const NumaNode* find_numa(int id) const;
  // All of a node's cores, with the nearest memory. A node without cores borrows the nearest ones.
  Binding binding_on(int numa) const;
};

struct Rank {
  int rank = 0;
  std::size_t host = 0;
  Binding binding;                              // What was asked for.
  Cpus cpus;                                    // What the kernel then reported.
  Cpus inherited_cpus;                          // What the launcher had set.
  std::map<std::string, std::string> settings;  // NCCL's variables and files.
};

struct Fabric;

struct Inventory {
  std::vector<Host> hosts;
  std::vector<Rank> ranks;
  std::shared_ptr<const Fabric> fabric;  // Null if unknown. See model/fabric.hpp.
};

// The names of parts in tests and findings.
std::string gpu_part(int index);
std::string nic_part(int index);
std::string numa_part(int id);
// 3 for ("gpu3", "gpu"); nothing for a part of another kind.
std::optional<int> part_number(const std::string& part, std::string_view kind);

// "0000:5d:00.0" from any usual spelling, with a domain of up to 32 bits. Nothing if it is no PCI address.
std::optional<std::string> normal_pci_address(std::string_view text);
// Orders normal addresses by number.
bool pci_before(const std::string& left, const std::string& right);

}  // namespace shakedown
