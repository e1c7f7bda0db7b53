#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.hpp"

// How NCCL and MPI moved a test's data.
namespace shakedown {

// NCCL has no call that tells what it chose, so this is gathered from its log, of level INFO.
struct NcclChoices {
  std::set<std::string> transports;           // "P2P", "SHM", "NET/IB", "NET/Socket"
  bool receives_through_host_memory = false;  // Over a network other than sockets, with no GPUDirect RDMA.
  // Of the latest collective. Only rank 0 logs them, and not for sends and receives.
  std::string algorithm;
  std::string protocol;

  void read_log_line(std::string_view line);
};

inline constexpr const char* nccl_sockets = "NET/Socket";
inline constexpr const char* mpi_sockets = "TCP";
inline constexpr const char* mpi_without_sockets = "not TCP";

// What the judge needs of that, from a result's details.
struct Transport {
  bool is_known = false;
  bool uses_sockets = false;
  bool uses_the_network = false;  // Said of NCCL, which can also go from host to host over NVLink.
  std::vector<std::string> hosts_without_gpudirect;
};
Transport transport_of(const Result& result);

}  // namespace shakedown
