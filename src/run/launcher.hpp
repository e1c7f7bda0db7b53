#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "model/inventory.hpp"

// What can be learnt about the launch from the environment and the parent processes, before MPI starts.
namespace shakedown::run {

// This process's rank by the launcher's word; 0 without a launcher.
int rank_from_environment();
// Whether a launcher has set this process up to join others, in a way that our MPI knows.
bool can_join_a_job();
// Throws UsageError, with the right way to launch `command`, if the launcher started more tasks than the
// `joined` that MPI connects. Each would then think that it is alone, and one host would pass for all.
void require_all_tasks_joined(int joined, const std::string& command);
// How many hosts the Slurm job has; 0 outside one.
std::size_t allocated_host_count();
// When Slurm will end the job; nothing outside one, or without a limit.
std::optional<std::chrono::system_clock::time_point> end_of_job();
// Slurm's name for this host, which need not be its host name, and its place among the switches.
void read_slurm_place(Host& host);

// The CPUs that the job may use: the inherited ones, unless the launcher narrowed those from a wider set
// that is ours. Empty for all that the cgroup allows.
Cpus granted_cpus(const Cpus& inherited);

// Whether standard error ends on a terminal. Under mpirun only mpirun's own does.
bool errors_reach_a_terminal();

// NCCL's variables and the lines of its configuration files.
std::map<std::string, std::string> nccl_settings();

}  // namespace shakedown::run
