#include "judge/checks.hpp"

#include "judge/cabling.hpp"
#include "judge/inspection.hpp"
#include "judge/xid_checks.hpp"

namespace shakedown::judge {
namespace {

// A log has no readings, and shows only the hosts and GPUs that its test used.
bool is_imported(const Evidence& evidence) { return evidence.run.info.source == Source::imported; }

void inspect_fleet(Inspection& inspection) {
  inspect_hosts(inspection);
  inspect_part_counts(inspection);
  inspect_gpu_models(inspection);
  inspect_gpu_memory(inspection);
  inspect_screen(inspection);
  inspect_host_capacities(inspection);
  inspect_versions(inspection);
  inspect_nccl_settings(inspection);
  inspect_transports(inspection);
  inspect_nvlink_domains(inspection);
}

void run_checks(void (*inspect)(Inspection&), const Evidence& evidence, Cases& cases) {
  Inspection inspection{evidence, cases};
  if (!is_imported(evidence)) inspect(inspection);
}

}  // namespace

void check_gpus(const Evidence& evidence, Cases& cases) { run_checks(inspect_gpus, evidence, cases); }
void check_nics(const Evidence& evidence, Cases& cases) { run_checks(inspect_nics, evidence, cases); }

void check_fleet(const Evidence& evidence, Cases& cases) {
  for (const std::string& warning : evidence.expected.warnings)
    cases.push_back({{.message = warning, .fix = "correct the expectation file; see docs/order.md"}});
  run_checks(inspect_fleet, evidence, cases);
  check_cabling(evidence, cases);
}

// The checks run once more for their log, so that it cannot disagree with the cases.
void record_exact_checks(const Evidence& evidence, const Cases& /*cases*/, std::vector<Check>& checks,
                         std::vector<NotChecked>& not_checked) {
  record_cabling_checks(evidence, checks, not_checked);
  if (is_imported(evidence)) {
    for (const char* what :
         {"hosts and parts against the order", "versions", "link states", "throttling", "error counters"})
      not_checked.push_back({what, "these checks need a run, and are not made on imported logs"});
    return;
  }
  Cases known_already;
  Inspection inspection{evidence, known_already};
  inspect_fleet(inspection);
  inspect_gpus(inspection);
  inspect_nics(inspection);
  inspection.log.append_to(checks, not_checked);
  list_unheard_xids(evidence.run, not_checked);
}

}  // namespace shakedown::judge
