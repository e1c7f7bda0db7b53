// MPI is real here. Through its profiling interface, ranks are dealt to the scenario's hosts, and the pair
// test's data takes the simulated network's time.

#include <mpi.h>

#include <algorithm>

#include "core/error.hpp"
#include "tests/sim/machine.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::sim {
namespace {

int host_of(int rank) {
  int size = 1;
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  return static_cast<int>(static_cast<long>(rank) * scenario().hosts / size);
}

}  // namespace

extern "C" {

int MPI_Comm_split_type(MPI_Comm communicator, int /*type*/, int key, MPI_Info /*info*/, MPI_Comm* result) {
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  set_this_host(host_of(rank));
  return PMPI_Comm_split(communicator, this_host(), key, result);
}

int MPI_Get_processor_name(char* name, int* length) {
  *length = static_cast<int>(scenario().name_of(this_host()).copy(name, MPI_MAX_PROCESSOR_NAME - 1));
  return MPI_SUCCESS;
}

// Only measured data is sent as MPI_BYTE. It leaves and arrives by each host's first NIC.
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm communicator,
              MPI_Request* request) {
  if (type == MPI_BYTE) {
    constexpr double small_message_s = 3e-6;
    constexpr double between_messages_s = 0.3e-6;
    constexpr double efficiency = 0.97;
    const double rate =
        efficiency * std::min(nic_at(0).nic_gb_per_s(), Part{host_of(to), nic_part(0)}.nic_gb_per_s());
    virtual_time() +=
        count <= 64 ? small_message_s : between_messages_s + count * scale_of(data) / (rate * 1e9);
  }
  return PMPI_Isend(data, count, type, to, tag, communicator, request);
}

}  // extern "C"
}  // namespace shakedown::sim
