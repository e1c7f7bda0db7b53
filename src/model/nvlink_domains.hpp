#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/component.hpp"
#include "model/readings.hpp"

namespace shakedown {

inline constexpr std::string_view nvlink_suite_name = "nvlink";

// The GPUs of two hosts or more that reach each other over NVLink: those of one cluster and one clique.
struct NvlinkDomain {
  std::string cluster;
  unsigned clique = 0;
  std::map<std::size_t, std::vector<int>> gpus;  // By host.

  // "CLUSTER.CLIQUE", as Kubernetes labels it.
  std::string name() const;
  std::vector<std::size_t> hosts() const;
};

// GPUs of one host that are in no domain, where the rest of the run suggests that they could be.
struct StrayGpus {
  enum class Cause {
    unread,
    not_ready,
    outside_its_racks_domain,
    no_domain_in_its_rack,  // Each host of the cluster is in a clique of its own.
    alone_from_its_rack,
  };

  std::size_t host = 0;
  Cause cause = Cause::unread;
  std::vector<int> gpus;
  NvlinkFabric fabric;                // Of the first.
  std::optional<std::size_t> domain;  // The one that they are outside of.

  // Why they are not tested with other hosts.
  std::string reason() const;
};

// The NVLink domains of a run, from the readings before it. Most fleets have none.
class NvlinkDomains {
 public:
  explicit NvlinkDomains(const Inventory& inventory);

  const std::vector<NvlinkDomain>& all() const { return domains_; }
  const std::vector<StrayGpus>& strays() const { return strays_; }
  // Whether any GPU is made for a domain, even if the run has no partner for it.
  bool are_possible() const { return are_possible_; }
  // The one that has most of the host's GPUs.
  std::optional<std::size_t> of(std::size_t host) const;
  // How these hosts are divided among domains, as "16+2". Empty if no two of them share one.
  std::string division_of(const std::vector<std::size_t>& hosts) const;
  // Whether the task is a collective over the hosts of one domain.
  bool could_carry(const Task& task) const;
  // Whether a task's data went from host to host over NVLink alone. NCCL may take the NICs even so.
  bool carried(const Task& task, const Result& result) const;

 private:
  void find_strays(const Inventory& inventory, const std::map<Component, GpuState>& states);

  std::vector<NvlinkDomain> domains_;
  std::vector<StrayGpus> strays_;
  std::map<std::size_t, std::size_t> domain_of_host_;
  bool are_possible_ = false;
  bool is_off_in_nccl_ = false;
};

}  // namespace shakedown
