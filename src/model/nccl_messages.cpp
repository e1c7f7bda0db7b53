#include "model/nccl_messages.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace shakedown {
namespace {

struct KnownProblem {
  std::array<std::string_view, 3> phrases;  // In lower case. Any one of them identifies it.
  std::string_view cause;
  std::string_view fix;
};

// The first match counts. A failed NVLS bind can quote CUDA's "out of memory", and NCCL returns "invalid
// usage" for several of the problems above it.
constexpr KnownProblem known_problems[] = {
    {{"failed to bind nvlink sharp"},
     "NCCL could not bind NVLink SHARP (NVLS) multicast memory",
     "restart nvidia-fabricmanager and reset the GPUs, or set NCCL_NVLS_ENABLE=0 to run without NVLS"},
    {{"check the imex", "mnnvl is not supported"},
     "multi-node NVLink is not set up: NCCL cannot use IMEX",
     "start nvidia-imex on every host and give the job a channel in /dev/nvidia-caps-imex-channels, or set "
     "NCCL_MNNVL_ENABLE=0"},
    {{"only one link type"},
     "NCCL was given both InfiniBand and Ethernet adapters",
     "set NCCL_IB_HCA to the adapters of the compute fabric"},
    {{"no algorithm/protocol available"},
     "NCCL's settings leave it no algorithm for this collective",
     "unset NCCL_ALGO and NCCL_PROTO"},
    {{"duplicate gpu detected", "ranks are using the same gpu"},
     "two ranks were given the same GPU",
     "start one rank for each GPU"},
    {{"mismatched nccl version"},
     "the ranks loaded different versions of NCCL",
     "install the same NCCL on every host, and check LD_LIBRARY_PATH"},
    {{"driver version is insufficient"},
     "NCCL was built for a newer CUDA than the driver supports",
     "install the NCCL that is built for this driver's CUDA"},
    {{"no socket interface found"},
     "NCCL found no network interface to start up over",
     "set NCCL_SOCKET_IFNAME to an interface that every host has"},
    {{"failed to initialize any net plugin"},
     "NCCL could not start the network that it was told to use",
     "check NCCL_NET and NCCL_NET_PLUGIN, and that the plugin is installed on every host"},
    {{"creating shared memory segment", "failed to extend /dev/shm"},
     "NCCL could not create its shared memory",
     "enlarge /dev/shm; for a container, set --shm-size"},
    {{"cannot allocate memory", "too many open files"},
     "NCCL reached a limit on locked memory or open files",
     "raise `ulimit -l` and `ulimit -n` in the job"},
    {{"out of memory", "failed to cuda calloc", "failed to cuda malloc"},
     "the GPU has too little free memory",
     "stop other jobs on this GPU, or use a smaller size"},
    {{"invalid usage", "invalid argument (run with nccl_debug"},
     "NCCL refused its settings or the way that it was called",
     "run again with NCCL_DEBUG=WARN for the reason, and check the NCCL_* variables and nccl.conf"},
};

}  // namespace

std::optional<SetupAdvice> nccl_setup_problem(std::string_view message) {
  const std::string text = lower_case(message);
  const auto is_in_text = [&](std::string_view phrase) {
    return !phrase.empty() && text.find(phrase) != std::string::npos;
  };
  for (const KnownProblem& problem : known_problems) {
    if (std::ranges::any_of(problem.phrases, is_in_text)) {
      return SetupAdvice{std::string{problem.cause}, std::string{problem.fix}};
    }
  }
  return std::nullopt;
}

}  // namespace shakedown
