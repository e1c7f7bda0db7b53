// MPI is real here. Through its profiling interface, ranks are dealt to the scenario's hosts, and the pair
// test's data takes the simulated network's time.

#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "tests/sim/network.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::sim {
namespace {

std::vector<int>& hosts_of_ranks() {
  static std::vector<int> hosts;
  return hosts;
}

int host_of(int rank) { return hosts_of_ranks().at(static_cast<std::size_t>(rank)); }

// Where each machine has the name of one of the scenario's hosts, it is that host in any launch. Otherwise
// the ranks are dealt out evenly.
void deal_ranks(MPI_Comm communicator) {
  int size = 1;
  PMPI_Comm_size(communicator, &size);
  std::vector<int>& hosts = hosts_of_ranks();
  hosts.resize(static_cast<std::size_t>(size));
  const int named = host_named_as_this_machine().value_or(-1);
  PMPI_Allgather(&named, 1, MPI_INT, hosts.data(), 1, MPI_INT, communicator);
  if (std::ranges::min(hosts) >= 0 && std::ranges::min(hosts) != std::ranges::max(hosts)) return;
  for (long rank = 0; rank < size; ++rank)
    hosts[static_cast<std::size_t>(rank)] = static_cast<int>(rank * scenario().hosts / size);
}

double gb_per_s_to(int peer) {
  constexpr double efficiency = 0.96;
  const Part own = mpi_nic_of(this_host());
  const Part other = mpi_nic_of(peer);
  return efficiency * path_factor(own, peer) *
         std::min({own.nic_gb_per_s(), own.pcie_gb_per_s(), other.nic_gb_per_s(), other.pcie_gb_per_s()});
}

}  // namespace

extern "C" {

int MPI_Comm_split_type(MPI_Comm communicator, int /*type*/, int key, MPI_Info /*info*/, MPI_Comm* result) {
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  deal_ranks(communicator);
  set_this_host(host_of(rank));
  return PMPI_Comm_split(communicator, this_host(), key, result);
}

int MPI_Get_processor_name(char* name, int* length) {
  *length = static_cast<int>(scenario().name_of(this_host()).copy(name, MPI_MAX_PROCESSOR_NAME - 1));
  return MPI_SUCCESS;
}

// Only measured data is sent as MPI_BYTE.
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm communicator,
              MPI_Request* request) {
  constexpr double small_message_s = 3e-6;
  constexpr double between_messages_s = 0.3e-6;
  // Open MPI over UCX is unsafe with a second thread, even when the two take turns.
  int is_main_thread = 0;
  PMPI_Is_thread_main(&is_main_thread);
  if (is_main_thread == 0) std::abort();
  if (type == MPI_BYTE && count <= 64) {
    virtual_time() += small_message_s;
  } else if (type == MPI_BYTE) {
    virtual_time() += between_messages_s + count * scale_of(data) / (gb_per_s_to(host_of(to)) * 1e9);
    // The sender fills its buffer anew for each message, so it never sees this.
    if (mpi_nic_of(this_host()).suffers("corrupts_sent_data", ""))
      static_cast<unsigned char*>(const_cast<void*>(data))[count / 2] ^= 0x10U;
  }
  return PMPI_Isend(data, count, type, to, tag, communicator, request);
}

}  // extern "C"
}  // namespace shakedown::sim
