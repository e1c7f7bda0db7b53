#include "cli/version.hpp"

#include <fmt/chrono.h>
#include <hwloc.h>
#include <mpi.h>

#include <algorithm>
#include <array>

#include "core/platform.hpp"
#include "core/text.hpp"

#if SHAKEDOWN_HAS_CUDA
#include <cuda_runtime_api.h>
#endif
#if SHAKEDOWN_HAS_NCCL
#include <nccl.h>
#endif

namespace shakedown::cli {

std::map<std::string, std::string> versions() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> mpi{};
  int length = 0;
  MPI_Get_library_version(mpi.data(), &length);
  std::ranges::replace(mpi, '\t', ' ');  // MPICH has one before its number.
  const std::string_view mpi_name = mpi.data();
  std::map<std::string, std::string> found{
      {"shakedown", SHAKEDOWN_VERSION},
      {"commit", SHAKEDOWN_COMMIT},
      {"compiler", __VERSION__},
      {"hwloc", HWLOC_VERSION},
      {"mpi", std::string{mpi_name.substr(0, mpi_name.find_first_of(",\n"))}},
      {"cuda", "left out"},
      {"nccl_header", "left out"}};
#if SHAKEDOWN_HAS_CUDA
  found["cuda"] = fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
#endif
#if SHAKEDOWN_HAS_NCCL
  found["nccl_header"] = fmt::format("{}.{}.{}", NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH);
#endif
  return found;
}

RunInfo describe_this_run(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  std::transform(command.begin(), command.end(), std::back_inserter(words), shell_word);
  return {.source = platform::is_simulated() ? Source::simulated : Source::measured,
          .command = join(words, " "),
          .started = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
          .versions = versions()};
}

}  // namespace shakedown::cli
