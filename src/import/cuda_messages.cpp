#include "import/cuda_messages.hpp"

#include <array>

#include "import/words.hpp"

namespace shakedown::logs {
namespace {

struct KnownProblem {
  std::array<std::string_view, 2> phrases;  // Either one identifies it.
  std::string_view cause;
  std::string_view fix;
};

constexpr KnownProblem known_problems[] = {
    {{"out of memory", "busy or unavailable"},
     "a GPU was in use, or had too little free memory",
     "stop other jobs on it, start one process for each GPU, or use a smaller size"},
    {{"invalid device ordinal", "Invalid number of GPUs"},
     "the benchmark was asked for more GPUs than it could see",
     "compare the processes and GPUs asked for with `nvidia-smi -L`, and use --gpu-bind=none under Slurm"},
    {{"driver version is insufficient", "compiled with an unsupported toolchain"},
     "the benchmark was built for a newer CUDA than the driver supports",
     "build it with the driver's CUDA version, or update the driver"},
    {{"no kernel image is available"},
     "the benchmark was not built for this model of GPU",
     "build it again for this GPU's architecture"},
    {{"system not yet initialized"},
     "the NVLink fabric was not ready",
     "start nvidia-fabricmanager, and read its log if it fails"},
};

}  // namespace

std::optional<SetupAdvice> cuda_setup_problem(std::string_view message) {
  for (const KnownProblem& problem : known_problems) {
    for (const std::string_view phrase : problem.phrases) {
      if (!phrase.empty() && contains(message, phrase)) {
        return SetupAdvice{std::string{problem.cause}, std::string{problem.fix}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace shakedown::logs
