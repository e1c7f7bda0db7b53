#include "run/job.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "model/serialize.hpp"
#include "run/launcher.hpp"
#include "run/leader.hpp"
#include "run/mpi_setup.hpp"
#include "run/roll.hpp"
#include "run/signals.hpp"

namespace shakedown::run {
namespace {

// Only rank 0 reads the journal of a resumed run, and knows whether the launch is refused.
std::optional<Options> share_options(MpiWorld& world, const std::optional<Options>& of_rank_0) {
  const std::string text = world.share(of_rank_0 ? dump(encode(*of_rank_0)) : "");
  if (text.empty()) return std::nullopt;
  return decode<Options>(Json::parse(text));
}

// Null where it is too early: a resumed run may turn out to want no GPUs, and a simulated rank learns from
// MPI which host it is. If no worker can be started, the agent's own attempt says so.
std::unique_ptr<GpuProbe> probe_ahead(const Launch& launch) try {
  const bool must_wait = launch.resumes || (platform::is_simulated() && can_join_a_job());
  return must_wait || launch.info.options.host_only ? nullptr : std::make_unique<GpuProbe>();
} catch (const NotRun&) {
  return nullptr;
}

}  // namespace

int run_job(const Launch& launch, Director& director) {
  if (!can_join_a_job()) require_all_tasks_joined(1, launch.info.command);
  raise_soft_limits();
  catch_stop_signals();
  const int rank = can_join_a_job() ? rank_from_environment() : 0;
  sign_roll(rank);
  std::optional<Leader> leader;
  if (rank == 0) leader.emplace(launch, director);

  std::unique_ptr<GpuProbe> probe = probe_ahead(launch);
  MpiWorld world{Limits{launch.info.options.deadline}};
  note_joining(world.host_name());
  // Under another MPI's launcher this rank is alone, and would wait for a rank 0 that it cannot hear.
  if (!leader) require_all_tasks_joined(world.size(), launch.info.command);
  const std::optional<Options> options = share_options(world, leader ? leader->options() : std::nullopt);
  Agent agent{world, options.value_or(launch.info.options), std::move(probe)};
  int code = 0;
  if (leader) {
    code = leader->lead(world, agent);
  } else {
    if (options) agent.introduce(launch.info);
    agent.serve();
    agent.retire_workers();
  }
  leave_last_word(LastWord::left);
  // The others wait here while rank 0 writes the report.
  world.finalize(leader ? Seconds{stop_signal() == 0 ? 10.0 : 2.0} : agent.limits().judging(),
                 leader ? code : exit_code(Verdict::incomplete));
  return code;
}

}  // namespace shakedown::run
