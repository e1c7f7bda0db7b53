#include <fmt/core.h>
#include <sys/resource.h>

#include <cstring>

#include "core/units.hpp"
#include "model/setup_error.hpp"
#include "rdma/library.hpp"

namespace shakedown::rdma {

const Verbs& verbs() {
  static const Verbs loaded;
  return loaded;
}

void refuse(const std::string& action, int error) {
  const std::string cause = fmt::format("cannot {}: {}", action, std::strerror(error));
  if (error == EIO) throw HardwareFault{cause, "look for the adapter's errors in this node's kernel log"};
  rlimit lockable{};
  getrlimit(RLIMIT_MEMLOCK, &lockable);
  // Queues are locked memory too. A limit of 0 gives EPERM.
  if ((error == ENOMEM || error == EPERM) && lockable.rlim_cur != RLIM_INFINITY) {
    throw SetupError{
        {"the job may lock too little memory for RDMA",
         "set `ulimit -l unlimited` on every host: LimitMEMLOCK=infinity for slurmd or sshd, and "
         "--ulimit memlock=-1 for a container"},
        fmt::format("{}, and `ulimit -l` is {}", cause, lockable.rlim_cur / KiB)};
  }
  throw SetupError{
      {"libibverbs refuses the adapter",
       "check that ibv_devinfo and ib_write_bw work for this user, and NCCL's NCCL_IB_ variables"},
      cause};
}

}  // namespace shakedown::rdma
