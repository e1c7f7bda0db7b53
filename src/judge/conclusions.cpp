#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/diagnosis.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_evidence = 64;

struct Advice {
  const char* cause;
  const char* fix;
};

Advice advice_for(Resource resource, const std::string& part) {
  if (part.starts_with("numa"))
    return {"host memory is slow",
            "check that this node has all its DIMMs, at their rated speed, and that nothing else runs on it"};
  switch (resource) {
    case Resource::pcie:
      if (part.empty())
        return {"host copies are slow with all GPUs at once",
                "check the PCIe switches' uplinks, and that no DIMM is missing"};
      return {"host copies are slow, with no fault seen in the link's state",
              "check ACS and IOMMU settings and the riser, then swap the GPU with a good one to see whether "
              "the fault follows it"};
    case Resource::hbm:
      return {"GPU memory is slow",
              "check its memory clock and remapped rows with nvidia-smi -q; if they are normal, have the GPU "
              "replaced"};
    case Resource::compute:
      return {
          "computing is slow",
          "check its cooling, power limit and clocks under load; if they are normal, have the GPU replaced"};
    case Resource::peer_link:
      return {"traffic between GPUs is slow",
              "check `nvidia-smi nvlink -e` and the fabric manager's log; over PCIe, check that ACS is off"};
    case Resource::nic:
      return {"its rail is slow",
              "check the adapter's cable, switch port and PCIe link; if many are slow alike, compare with "
              "NCCL_NET_GDR_LEVEL=LOC, since ACS or a missing GPUDirect halves them"};
    case Resource::network:
      return {"its network is slow",
              "check the host's cables, switch ports and MTU, and that it has not fallen back to TCP"};
    default:
      return {"it is slow", "run again; if it stays slow, compare its clocks and load with the others'"};
  }
}

std::string describe(const Run& run, const Diagnosis& diagnosis) {
  const Symptom& worst = diagnosis.symptoms.front();
  const Task& task = run.tasks[worst.task];
  std::string partner;
  for (const std::size_t host : task.hosts) {
    if (task.hosts.size() == 2 && diagnosis.culprits.size() == 1 && host != diagnosis.culprits.front().host)
      partner = " with " + run.inventory.hosts[host].name;
  }
  const std::size_t more = diagnosis.symptoms.size() - 1;
  return fmt::format("{}{} reaches {} {} against {} {}{}", task.test->name, partner,
                     format_value(run.results[worst.task].value), task.test->unit,
                     format_value(worst.shortfall.expected), worst.shortfall.basis,
                     more > 0 ? fmt::format(", and {} slow too", count_of(more, "more test")) : "");
}

void add_evidence(const Run& run, const Diagnosis& diagnosis, Finding& finding) {
  std::vector<std::size_t> results;
  for (std::size_t at = 0; at < std::min(diagnosis.symptoms.size(), most_evidence); ++at)
    results.push_back(diagnosis.symptoms[at].task);
  results.insert(results.end(), diagnosis.retests.begin(), diagnosis.retests.end());
  for (const std::size_t task : finding.results) {
    if (std::find(results.begin(), results.end(), task) == results.end()) results.push_back(task);
  }
  finding.results = std::move(results);
  finding.measured = run.results[finding.results.front()].value;
  finding.expected = diagnosis.symptoms.front().shortfall.expected;
}

// Settles the severity by the retests that involve every culprit.
void weigh_retests(const Run& run, const Standards& standards, const Diagnosis& diagnosis, Finding& finding) {
  if (finding.severity != Severity::fail) return;
  std::vector<std::string> values;
  std::optional<Severity> again;
  for (const std::size_t task : diagnosis.retests) {
    const std::vector<std::size_t>& hosts = run.tasks[task].hosts;
    const auto took_part = [&](const Suspect& culprit) {
      return std::count(hosts.begin(), hosts.end(), culprit.host) > 0;
    };
    if (!is_comparable(run, task) ||
        !std::all_of(diagnosis.culprits.begin(), diagnosis.culprits.end(), took_part))
      continue;
    values.push_back(format_value(run.results[task].value));
    if (const auto shortfall = standards.assess(task))
      again = std::max(again.value_or(Severity::warn), shortfall->severity);
  }
  if (values.empty()) {
    // A run that was cut short never came to its retests, and is incomplete as it is.
    if (!run.took) finding.severity = Severity::warn;
    if (run.info.source != Source::imported) finding.message += "; it was not measured again";
    return;
  }
  finding.message += "; measured again: " + join(values);
  finding.severity = again.value_or(Severity::warn);
  if (again) return;
  finding.kind = Kind::flaky;
  finding.message = "slow once, then normal: " + finding.message.substr(finding.message.find(": ") + 2);
  finding.fix =
      "run again, or soak it; a fault that comes and goes is often a loose cable or riser, or another job";
}

void place_path(const Run& run, const Diagnosis& diagnosis, Case& found, std::string& cause) {
  const Suspect& first = diagnosis.culprits[0];
  const Suspect& second = diagnosis.culprits[1];
  const auto name = [&](const Suspect& end) {
    return first.host == second.host ? end.part
                                     : std::string{trim(run.inventory.hosts[end.host].name + " " + end.part)};
  };
  if (first.host != second.host) found.finding.peer = second.host;
  if (diagnosis.ends_are_cleared) {
    cause = fmt::format("the path between {} and {} is slow, while each is fast with others", name(first),
                        name(second));
    if (found.finding.peer)
      found.finding.fix =
          "check the switches and uplinks on the route between these two; neither host needs draining";
  } else {
    cause =
        fmt::format("{} and {} are slow together, and there is not enough evidence to say which is at fault",
                    name(first), name(second));
    found.finding.fix = "run each again with a known good partner";
    found.in_doubt = {first.host, second.host};
  }
}

}  // namespace

void conclude(const Run& run, const Standards& standards, const std::vector<Diagnosis>& diagnoses,
              Cases& cases) {
  for (const Diagnosis& diagnosis : diagnoses) {
    const Severity severity = diagnosis.symptoms.front().shortfall.severity;
    if (diagnosis.cause) {
      Case& cause = cases[*diagnosis.cause];
      // Wrong data, a crash or another process is the whole story.
      if (cause.explains == every_resource) continue;
      cause.finding.message += "; " + describe(run, diagnosis);
      cause.finding.severity = std::max(cause.finding.severity, severity);
      add_evidence(run, diagnosis, cause.finding);
      continue;
    }
    const Suspect& first = diagnosis.culprits.front();
    const Advice advice = advice_for(diagnosis.resource, first.part);
    Case found{{.severity = severity,
                .kind = Kind::slow,
                .host = first.host,
                .part = diagnosis.culprits.size() == 1 ? first.part : "",
                .fix = advice.fix}};
    std::string cause = advice.cause;
    if (diagnosis.culprits.size() == 2) place_path(run, diagnosis, found, cause);
    if (diagnosis.culprits.size() > 2) {
      found.finding.host.reset();
      cause = fmt::format("a collective over {} hosts is slow, while no part alone is",
                          diagnosis.culprits.size());
      found.finding.fix = "check the uplinks between leaf switches, and NCCL's settings";
    }
    found.finding.message = cause + ": " + describe(run, diagnosis);
    add_evidence(run, diagnosis, found.finding);
    weigh_retests(run, standards, diagnosis, found.finding);
    if (found.finding.severity != Severity::fail) found.in_doubt.clear();
    cases.push_back(std::move(found));
  }
}

}  // namespace shakedown::judge
