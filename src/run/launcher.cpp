#include "run/launcher.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/platform.hpp"
#include "core/text.hpp"
#include "run/mpi_setup.hpp"

namespace shakedown::run {
namespace {

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  return static_cast<int>(std::strtol(text, nullptr, 10));
}

// How many tasks srun started in this step, if it started this one.
std::optional<int> srun_task_count() {
  return number_in("OMPI_COMM_WORLD_RANK") ? std::nullopt : number_in("SLURM_STEP_NUM_TASKS");
}

std::string status_field(const std::string& pid, const std::string& name) {
  const std::string status = platform::read_system_file("/proc/" + pid + "/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(name + ":")) return std::string{trim(line.substr(name.size() + 1))};
  }
  return "";
}

// mpirun or its daemon, looking past wrapper scripts.
std::optional<std::string> open_mpi_ancestor() {
  constexpr std::array names{"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted"};
  for (std::string pid = std::to_string(getppid()); !pid.empty() && pid != "0";
       pid = status_field(pid, "PPid")) {
    const std::string name = status_field(pid, "Name");
    if (std::any_of(names.begin(), names.end(), [&](const char* known) { return name.starts_with(known); }))
      return pid;
  }
  return std::nullopt;
}

void read_nccl_file(const std::string& path, std::map<std::string, std::string>& settings) {
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) {
    const auto equals = line.find('=');
    if (line.starts_with("NCCL_") && equals != std::string::npos)
      settings.try_emplace(line.substr(0, equals), line.substr(equals + 1));
  }
}

}  // namespace

int rank_from_environment() {
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = number_in(variable)) return *rank;
  }
  return 0;
}

bool can_join_a_job() {
  if (number_in("OMPI_COMM_WORLD_RANK") || number_in("PMIX_RANK")) return true;
  return number_in("PMI_RANK") && number_in("PMI_SIZE") > 1 && mpi_speaks_pmi();
}

void require_all_tasks_joined(int joined, const std::string& command) {
  const std::optional<int> by_srun = srun_task_count();
  const int started =
      by_srun.value_or(number_in("OMPI_COMM_WORLD_SIZE").value_or(number_in("PMI_SIZE").value_or(1)));
  if (started <= joined) return;
  throw UsageError{
      fmt::format(
          "the launcher started {} tasks that MPI cannot connect, so each would think that it is alone",
          started),
      by_srun ? fmt::format("for shakedown.sbatch, set SLURM_MPI_TYPE={0}; by hand, use "
                            "srun -K --mpi={0} --cpu-bind=none --gpu-bind=none {1}",
                            srun_mpi_type(), command)
              : "use the mpirun of the MPI that this was built with: mpirun --bind-to none " + command};
}

std::size_t allocated_host_count() {
  return static_cast<std::size_t>(std::max(number_in("SLURM_JOB_NUM_NODES").value_or(0), 0));
}

std::optional<std::chrono::system_clock::time_point> end_of_job() {
  const char* text = std::getenv("SLURM_JOB_END_TIME");
  const auto seconds = to_number<std::uint32_t>(text != nullptr ? text : "", 10);
  if (!seconds || *seconds == 0) return std::nullopt;
  return std::chrono::system_clock::from_time_t(*seconds);
}

void read_slurm_place(Host& host) {
  const auto read = [](const char* variable, std::string& into) {
    if (const char* value = std::getenv(variable)) into = value;
  };
  read("SLURMD_NODENAME", host.slurm_node);
  read("SLURM_TOPOLOGY_ADDR", host.slurm_address);
  read("SLURM_TOPOLOGY_ADDR_PATTERN", host.slurm_address_pattern);
}

Cpus granted_cpus(const Cpus& inherited) {
  // Open MPI 4 says when it has bound a rank, and 5 binds unless told not to.
  const char* policy = std::getenv("PRTE_MCA_hwloc_default_binding_policy");
  const bool bound_by_mpirun =
      number_in("OMPI_MCA_orte_bound_at_launch") ||
      (number_in("PRTE_LAUNCHED") && (policy == nullptr || !std::string_view{policy}.starts_with("none")));
  if (bound_by_mpirun) {
    const auto launcher = open_mpi_ancestor();
    return launcher ? parse_ranges(status_field(*launcher, "Cpus_allowed_list")) : Cpus{};
  }
  const bool owns_the_node =
      srun_task_count() && number_in("SLURM_CPUS_ON_NODE") >= sysconf(_SC_NPROCESSORS_ONLN);
  return owns_the_node ? Cpus{} : inherited;
}

bool errors_reach_a_terminal() {
  const char* terminal = std::getenv("TERM");
  if (terminal == nullptr || std::string_view{terminal} == "dumb") return false;
  const auto launcher = open_mpi_ancestor();
  if (!launcher) return isatty(STDERR_FILENO) != 0;
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink("/proc/" + *launcher + "/fd/2", ignored);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

std::map<std::string, std::string> nccl_settings() {
  std::map<std::string, std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (text.starts_with("NCCL_") && equals != std::string_view::npos)
      settings.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  // In NCCL's order: the environment wins over the user's file, and that over the system's.
  if (const auto chosen = settings.find("NCCL_CONF_FILE"); chosen != settings.end()) {
    read_nccl_file(chosen->second, settings);
  } else if (const char* home = std::getenv("HOME")) {
    read_nccl_file(fmt::format("{}/.nccl.conf", home), settings);
  }
  read_nccl_file("/etc/nccl.conf", settings);
  return settings;
}

}  // namespace shakedown::run
