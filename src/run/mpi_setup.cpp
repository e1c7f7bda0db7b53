#include "run/mpi_setup.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace shakedown::run {
namespace {

#ifdef OPEN_MPI
constexpr bool is_open_mpi = true;
#else
constexpr bool is_open_mpi = false;
#endif

constexpr const char* ucx_modules = "UCX_MODULES";
constexpr const char* no_cuda_modules = "^cuda,gdrcopy,gda";

// Open MPI has these only if it was built --with-pmi. Without one, MPI_Init under srun exits with 1, which
// would read as a failed cluster.
bool has_pmi_component() {
  int provided = 0;
  // It is never finalized, since Open MPI 4 may then crash in MPI_Init.
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS) return false;
  return std::ranges::any_of(std::array{"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"},
                             [](const char* name) {
                               int index = 0;
                               return MPI_T_category_get_index(name, &index) == MPI_SUCCESS;
                             });
}

}  // namespace

bool mpi_speaks_pmi() {
  if (!is_open_mpi || std::getenv("FLUX_JOB_ID") != nullptr) return true;
  static const bool found = [] {
    const UcxWithoutCuda while_components_load;
    return has_pmi_component();
  }();
  return found;
}

// MPICH is built for one of the two, and does not say which.
const char* srun_mpi_type() { return is_open_mpi || std::getenv("PMI_RANK") != nullptr ? "pmix" : "pmi2"; }

void prepare_to_run_alone() {
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "self", 0);
  for (const char* variable : {"SLURM_STEP_ID", "SLURM_STEPID", "SLURM_NODELIST", "SLURM_JOBID"})
    unsetenv(variable);
}

void raise_soft_limits() {
  // Some libraries size a table by the limit on files, and a container's hard limit can be a billion.
  constexpr rlim_t enough_files = 1 << 20;
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    const rlim_t wanted = resource == RLIMIT_NOFILE ? enough_files : RLIM_INFINITY;
    limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, wanted));
    setrlimit(resource, &limit);
  }
}

UcxWithoutCuda::UcxWithoutCuda() : is_ours_{std::getenv(ucx_modules) == nullptr} {
  if (!is_ours_) return;
  // A UCX that is linked into the MPI library read its variables before main(), and warns of any set later.
  using SetOption = int (*)(const char*, const char*);
  if (const auto set = reinterpret_cast<SetOption>(dlsym(RTLD_DEFAULT, "ucs_global_opts_set_value")))
    set("MODULES", no_cuda_modules);
  else
    setenv(ucx_modules, no_cuda_modules, 1);
}

UcxWithoutCuda::~UcxWithoutCuda() {
  if (is_ours_) unsetenv(ucx_modules);
}

}  // namespace shakedown::run
