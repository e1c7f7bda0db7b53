#include "judge/conclusions.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/nic_paths.hpp"
#include "model/c2c.hpp"
#include "model/result_readings.hpp"
#include "model/typed_readings.hpp"
#include "model/virtual_machine.hpp"

namespace shakedown::judge {
namespace {

using Shape = Blame::Shape;

constexpr std::size_t most_evidence = 64;

// Grace's memory is soldered, and its GPUs have no slot, riser or switch.
std::optional<Advice> advice_for_superchip(Resource resource, ComponentKind part) {
  if (part == ComponentKind::numa)
    return Advice{"host memory is slow",
                  "check that nothing else runs on this Grace CPU, and its clocks and power cap; if they are "
                  "normal, have the superchip replaced"};
  if (resource != Resource::pcie) return std::nullopt;
  return Advice{part == ComponentKind::host ? "host copies over C2C are slow with all GPUs at once"
                                            : "host copies over C2C are slow",
                "check `nvidia-smi c2c -s` and `nvidia-smi c2c -e`, and that nothing else loads the Grace "
                "CPU's memory; if it stays slow after a power cycle, have the superchip replaced"};
}

Advice advice_for(Resource resource, ComponentKind part, const Host& host) {
  if (has_grace(host)) {
    if (auto advice = advice_for_superchip(resource, part)) return *advice;
  }
  if (part == ComponentKind::numa)
    return {"host memory is slow",
            "check that this node has all its DIMMs, at their rated speed, and that nothing else runs on it"};
  switch (resource) {
    case Resource::pcie:
      if (part == ComponentKind::host)
        return {"host copies are slow with all GPUs at once",
                "check the PCIe switches' uplinks, and that no DIMM is missing"};
      return {
          "host copies are slow, with no fault seen in the link's state",
          std::ranges::any_of(host.gpus, is_socketed)
              ? "check ACS and IOMMU settings, and the PCIe switch and retimer that serve this GPU; if they "
                "are normal, have the GPU baseboard checked"
              : "check ACS and IOMMU settings and the riser, then swap the GPU with a good one to see "
                "whether the fault follows it"};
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
              "check the adapter's cable, switch port and PCIe link; if many are as slow, compare with "
              "NCCL_NET_GDR_LEVEL=LOC, since ACS or a missing GPUDirect halves them"};
    case Resource::network:
      return {"its network is slow",
              "check the host's cables, switch ports and MTU, and that it has not fallen back to TCP"};
    default:
      return {"it is slow", "run again; if it stays slow, compare its clocks and load with the others'"};
  }
}

Advice advice_for_rails(const Finding& finding, const Blame& blame) {
  const std::size_t hosts = finding.hosts.size();
  if (blame.components.size() > hosts) {
    return {
        fmt::format("every rail is slow on all {} hosts", hosts),
        "look for what the hosts share before any part: compare with NCCL_NET_GDR_LEVEL=LOC, since ACS or "
        "a missing GPUDirect halves every rail, and check NCCL's settings and the switches"};
  }
  return {fmt::format("the rail of {} is slow on all {} hosts", label_of(blame.components.front()), hosts),
          "check that rail's switches and their uplinks, and then what its adapters share, such as firmware "
          "or GPUDirect; no host needs draining"};
}

Advice advice_for_paths(const Run& run, const Diagnosis& diagnosis) {
  std::vector<std::string> names;
  names.reserve(diagnosis.paths.size());
  for (const auto& [first, second] : diagnosis.paths)
    names.push_back(run.inventory.hosts[first].name + " to " + run.inventory.hosts[second].name);
  return {fmt::format("{} paths between hosts are slow ({}), and no host is common to them", names.size(),
                      join_some(names)),
          "check the links between the switches, and their routing; no host needs draining"};
}

Advice advice_for_switches(const Blame& blame, const Finding& finding) {
  if (blame.shape == Shape::leaf) {
    return {fmt::format("traffic through it is slow for all {} of its hosts, and other leaves are fast",
                        finding.hosts.size()),
            "check the switch's temperature, firmware, port speeds and error counters, then run its hosts "
            "again; no host needs draining"};
  }
  return {"traffic from one leaf to another is slow, while traffic under each is fast",
          "check the uplinks between these leaves and their spines, and the routing; no host needs draining"};
}

Advice advise(const Run& run, const Diagnosis& diagnosis, const Finding& finding) {
  const Blame& blame = diagnosis.blame;
  if (!diagnosis.paths.empty()) return advice_for_paths(run, diagnosis);
  if (!blame.switches.empty()) return advice_for_switches(blame, finding);
  if (blame.shape == Shape::rail) return advice_for_rails(finding, blame);
  const Component& first = blame.components.front();
  Advice advice = advice_for(diagnosis.resource, first.kind, run.inventory.hosts[first.host]);
  const std::string ends = list_components(run.inventory, blame.components);
  const bool between_hosts = diagnosis.span > Span::host;
  if (blame.shape == Shape::groups) {
    advice.cause = fmt::format("the paths between the groups {} are slow, while those inside each are fast",
                               list_groups(run.inventory, blame));
    if (between_hosts)
      advice.fix = "check the uplinks between these groups' switches; no host needs draining";
  } else if (blame.shape == Shape::path) {
    advice.cause = fmt::format("the path between {} is slow, while each is fast with others", ends);
    if (between_hosts)
      advice.fix =
          "check the switches and uplinks on the route between these two; neither host needs draining";
  } else if (diagnosis.span == Span::many_hosts && blame.shape != Shape::part) {
    advice = {
        fmt::format("collectives over {} hosts are slow, and no one part accounts for it",
                    finding.hosts.size()),
        "check the uplinks between leaf switches, NCCL's settings, and that it has not fallen back to TCP"};
  } else if (finding.component) {
    advice = {
        fmt::format("traffic among {} is slow, with no fast pair to clear any of them", ends),
        "look for what these hosts share: their switches, NCCL's settings, GPUDirect, or a fall back to TCP"};
  } else if (blame.shape == Shape::undecided && (between_hosts || blame.components.size() == 2)) {
    advice = {
        fmt::format("{} are slow together, and there is not enough evidence to say which is at fault", ends),
        "run each again with a known good partner"};
  } else if (blame.shape == Shape::undecided) {
    advice.cause += fmt::format(" on all of {}", ends);
  }
  return advice;
}

std::string standard_of(const Shortfall& shortfall) {
  const Limit& limit = *shortfall.limit;
  if (limit.against == Against::peers) return " for its peers";
  if (limit.against == Against::floor) return fmt::format(" as the floor ({})", limit.source);
  return ", which is " + (shortfall.severity == Severity::fail ? limit.source : limit.warn_source);
}

// The most telling result, with only its own repeats.
std::string quote(const Run& run, const Diagnosis& diagnosis) {
  const Symptom& worst = diagnosis.symptoms.front();
  const Task& task = run.tasks[worst.task];
  std::string text = task.test->name;
  const std::vector<std::size_t> own = diagnosis.hosts();
  const auto name = [&](std::size_t at) { return run.inventory.hosts[task.hosts[at]].name; };
  if (task.hosts.size() == 2 && own.size() == 1)
    text += " with " + name(task.hosts[0] == own.front() ? 1 : 0);
  if (task.hosts.size() == 2 && own.size() > 2) text += fmt::format(" between {} and {}", name(0), name(1));
  text += fmt::format(" {} {} {} against {}{}", task.test->lower_is_better ? "takes" : "reaches",
                      format_value(run.results[worst.task].value), task.test->unit,
                      format_value(worst.shortfall.expected), standard_of(worst.shortfall));
  std::vector<std::string> again;
  again.reserve(worst.repeats.size());
  for (const std::size_t repeat : worst.repeats) again.push_back(format_value(run.results[repeat].value));
  if (!again.empty()) text += "; measured again: " + join(again);
  const std::size_t more = diagnosis.symptoms.size() - 1 + diagnosis.downstream.size();
  if (more > 0)
    text += fmt::format("; {} {} slow as well", count_of(more, "other result"), more == 1 ? "is" : "are");
  return text;
}

void add_evidence(const Run& run, const Diagnosis& diagnosis, Finding& finding) {
  std::vector<std::size_t> results;
  std::vector<std::size_t> repeats;
  for (const Symptom& symptom : diagnosis.symptoms) {
    if (results.size() == most_evidence) break;
    results.push_back(symptom.task);
    repeats.insert(repeats.end(), symptom.repeats.begin(), symptom.repeats.end());
  }
  for (std::size_t at = 0; at < diagnosis.downstream.size() && results.size() < most_evidence; ++at)
    results.push_back(diagnosis.downstream[at]);
  results.insert(results.end(), repeats.begin(), repeats.end());
  for (const std::size_t task : finding.results) {
    if (std::ranges::count(results, task) == 0) results.push_back(task);
  }
  finding.results = std::move(results);
  finding.measured = run.results[finding.results.front()].value;
  finding.expected = diagnosis.symptoms.front().shortfall.expected;
}

// A run that was cut short never came to its retests, and is incomplete as it is.
Severity severity_of(const Run& run, const Diagnosis& diagnosis) {
  if (diagnosis.is_only_in_crowds()) return Severity::warn;
  return run.took || diagnosis.was_retested() ? diagnosis.severity().value_or(Severity::warn)
                                              : Severity::warn;
}

// A rail over several NICs is reported on the first, and cannot tell them apart.
std::string other_nics_of_the_rail(const Run& run, const Diagnosis& diagnosis) {
  const Test& test = *run.tasks[diagnosis.symptoms.front().task].test;
  if (diagnosis.blame.shape != Shape::part || diagnosis.span != Span::nic_pair || !test.nics.empty())
    return "";
  const Gpu* gpu = run.inventory.hosts[diagnosis.blame.components.front().host].find_gpu(test.gpus.front());
  if (gpu == nullptr || gpu->extra_nics.empty()) return "";
  std::vector<std::string> names;
  std::ranges::transform(gpu->extra_nics, std::back_inserter(names), nic_part);
  return fmt::format("; the rail also uses {}, and any of them may be the slow one", join(names));
}

// Other guests may share the machine's memory and its PCIe root ports, and nothing here can see them.
bool may_be_a_neighbours_load(const Run& run, const Diagnosis& diagnosis) {
  return diagnosis.span <= Span::host &&
         (diagnosis.resource == Resource::pcie || diagnosis.resource == Resource::host_memory) &&
         is_virtual_machine(run.inventory.hosts[diagnosis.blame.components.front().host]);
}

// Whether waiting for the cores accounts for most of what each slow result lacks, and each slow repeat.
bool is_due_to_busy_cores(const Run& run, const Standards& standards, const Diagnosis& diagnosis) {
  const auto is_accounted_for = [&](std::size_t task) {
    const std::optional<Shortfall> shortfall = standards.assess(task);
    return !shortfall || core_wait_of(run.results[task]) > shortfall->share / 2;
  };
  return std::ranges::all_of(diagnosis.symptoms, [&](const Symptom& symptom) {
    return is_accounted_for(symptom.task) && std::ranges::all_of(symptom.repeats, is_accounted_for);
  });
}

// The memory may be fine, so this is no reason to drain the host. But a failing figure cannot pass it.
Advice blame_other_processes(const Diagnosis& diagnosis, Case& found) {
  if (found.finding.severity == Severity::fail) found.in_doubt = diagnosis.hosts();
  found.finding.severity = Severity::warn;
  found.finding.kind = Kind::setup;
  return {"other processes took turns on its cores, so its memory could not be judged",
          "stop what `top` lists on this host, or lift the job's CPU quota, then run again"};
}

Case case_for(const Run& run, const Standards& standards, const Diagnosis& diagnosis) {
  Case found{{.severity = severity_of(run, diagnosis), .kind = Kind::slow}};
  Finding& finding = found.finding;
  place(run.inventory, diagnosis.blame, found);
  if (finding.severity != Severity::fail) found.in_doubt.clear();
  Advice advice = advice_for_nic(run, standards, diagnosis).value_or(advise(run, diagnosis, finding));
  if (diagnosis.is_only_in_crowds()) {
    advice.cause += ", but only beside other pairs";
    advice.fix =
        "hashed routes do this, and so do uplinks that are few by design or lost; to tell which, run under "
        "Slurm's tree topology or give --fabric";
  }
  if (!diagnosis.severity()) {
    finding.kind = Kind::flaky;
    advice = {
        "it was slow once, and then normal",
        "run again, or soak it; a fault that comes and goes is often another job or a loose connection"};
  } else if (is_due_to_busy_cores(run, standards, diagnosis)) {
    advice = blame_other_processes(diagnosis, found);
  }
  if (may_be_a_neighbours_load(run, diagnosis)) {
    advice.fix =
        "this host is a virtual machine, so the cause may be a neighbour's load: run again later, or ask the "
        "provider what shares the machine; otherwise " +
        advice.fix;
  }
  finding.message = advice.cause + ": " + quote(run, diagnosis) + other_nics_of_the_rail(run, diagnosis);
  finding.fix = advice.fix;
  if (!diagnosis.was_retested() && run.info.source != Source::imported)
    finding.message += "; it was not measured again";
  add_evidence(run, diagnosis, finding);
  return found;
}

}  // namespace

Severities conclude(const Run& run, const Standards& standards, const std::vector<Diagnosis>& diagnoses,
                    Cases& cases) {
  Severities severities;
  for (const Diagnosis& diagnosis : diagnoses) {
    if (!diagnosis.cause) cases.push_back(case_for(run, standards, diagnosis));
    Case& found = diagnosis.cause ? cases[*diagnosis.cause] : cases.back();
    // Wrong data, a crash or another process is the whole story.
    if (diagnosis.cause && found.explains != every_resource) {
      found.finding.message += "; " + quote(run, diagnosis);
      found.finding.severity = std::max(found.finding.severity, severity_of(run, diagnosis));
      add_evidence(run, diagnosis, found.finding);
    }
    for (const Symptom& symptom : diagnosis.symptoms) severities[symptom.task] = found.finding.severity;
    for (const std::size_t task : diagnosis.downstream) severities[task] = found.finding.severity;
  }
  return severities;
}

}  // namespace shakedown::judge
