#pragma once

// What a rank does to its own process around MPI_Init.
namespace shakedown::run {

// Whether this MPI can be started by a launcher that offers PMI-1 or PMI-2, but not PMIx.
bool mpi_speaks_pmi();
// The value of srun's --mpi to suggest, after a launch that MPI could not join.
const char* srun_mpi_type();

// A process alone needs no daemon, ssh or network, and must not take a Slurm allocation for its launcher.
void prepare_to_run_alone();

// Rank 0 has a socket for every rank, and RDMA locks its buffers. Workers inherit the limits.
void raise_soft_limits();

// UCX would start CUDA in MPI_Init, where a bad GPU hangs the whole job. While this lives, a UCX that starts
// loads no CUDA module. Workers started later get them, for NCCL's plugins. The user's UCX_MODULES wins.
class UcxWithoutCuda {
 public:
  UcxWithoutCuda();
  UcxWithoutCuda(const UcxWithoutCuda&) = delete;
  UcxWithoutCuda& operator=(const UcxWithoutCuda&) = delete;
  ~UcxWithoutCuda();

 private:
  bool is_ours_;
};

}  // namespace shakedown::run
