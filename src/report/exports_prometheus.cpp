#include <fmt/core.h>

#include <cmath>
#include <map>
#include <unordered_map>

#include "model/names.hpp"
#include "model/result_readings.hpp"
#include "report/exports.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format(",{}=\"", name);
  for (const char letter : well_formed(value)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class Gauge {
 public:
  Gauge(std::ostream& out, const Run& run, std::string_view name, std::string_view help)
      : out_{out}, start_{fmt::format(R"(shakedown_{}{{source="{}")", name, name_of(run.info.source))} {
    out << fmt::format("# HELP shakedown_{0} {1}\n# TYPE shakedown_{0} gauge\n", name, help);
  }

  void set(std::string_view labels, double value) {
    out_ << fmt::format("{}{}}} {}\n", start_, labels, value);
  }

  // One series for each verdict, so that an alert can test any of them against 1.
  void set_verdict(const std::string& labels, Verdict verdict) {
    for (const std::string_view name : names_of(verdict))
      set(labels + label("verdict", name), name == name_of(verdict) ? 1 : 0);
  }

 private:
  std::ostream& out_;
  std::string start_;
};

void set_counts(Gauge gauge, const std::map<std::string, int>& counts) {
  for (const auto& [labels, count] : counts) gauge.set(labels, count);
}

// Empty for a finding on a host, whose series keeps the labels that it always had.
std::string component_labels(const Finding& finding) {
  if (!finding.component) return "";
  return label("component_kind", name_of(finding.component->kind)) +
         label("component", finding.component->name);
}

void write_values(Gauge gauge, const Run& run, const std::vector<std::vector<std::size_t>>& tasks_by_host) {
  for (const std::vector<std::size_t>& tasks : tasks_by_host) {
    // Node exporter refuses a file that holds a series twice.
    std::unordered_map<std::string, int> attempts;
    for (const std::size_t index : tasks) {
      const Task& task = run.tasks[index];
      const Result& result = run.results[index];
      if (result.status != Status::measured || !std::isfinite(result.value)) continue;
      std::string labels = label("host", host_of(run, task));
      if (task.hosts.size() == 2) labels += label("peer", peer_of(run, task));
      if (task.hosts.size() > 2) labels += label("hosts", std::to_string(task.hosts.size()));
      labels +=
          label("suite", task.test->suite) + label("name", task.test->name) + label("unit", task.test->unit);
      if (const int attempt = ++attempts[labels]; attempt > 1)
        labels += label("attempt", std::to_string(attempt));
      gauge.set(labels, result.value);
    }
  }
}

// A dashboard joins these on host and part, to follow a part from slot to slot.
void write_identities(std::ostream& out, const Run& run) {
  const auto slot = [](const Host& host, const std::string& part, const PciDevice& device) {
    return label("host", host.name) + label("part", part) + label("pci", device.pci) +
           label("model", device.model);
  };
  Gauge gpus{out, run, "gpu_info", "1 for each GPU, with what identifies it."};
  for (const Host& host : run.inventory.hosts) {
    for (const Gpu& gpu : host.gpus)
      gpus.set(slot(host, gpu_part(gpu.index), gpu) + label("uuid", gpu.uuid) +
                   label("serial", state_of(gpu).serial),
               1);
  }
  Gauge nics{out, run, "nic_info", "1 for each RDMA adapter, with what identifies it."};
  for (const Host& host : run.inventory.hosts) {
    for (const Nic& nic : host.nics) {
      if (nic.rdma) nics.set(slot(host, nic_part(nic.index), nic) + label("guid", state_of(nic).guid), 1);
    }
  }
}

}  // namespace

void write_prometheus(std::ostream& out, const Run& run, const Judgement& judgement) {
  const std::vector<Host>& hosts = run.inventory.hosts;
  Gauge{out, run, "verdict", "1 for the verdict of the run, 0 for the others."}.set_verdict(
      "", judgement.verdict);
  if (const auto started = start_time(run)) {
    Gauge{out, run, "start_time_seconds", "When the run began, as Unix time."}.set(
        "", static_cast<double>(*started));
  }
  if (run.took) Gauge{out, run, "duration_seconds", "How long the run took."}.set("", run.took->count());

  Gauge verdicts{out, run, "host_verdict", "1 for the verdict of a host, 0 for the others."};
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    verdicts.set_verdict(label("host", hosts[host].name), judgement.hosts[host]);
  }

  write_identities(out, run);

  std::map<std::string, int> findings;
  std::map<std::string, int> affected;
  for (const Finding& finding : judgement.findings) {
    ++findings[label("host", finding.host ? hosts[*finding.host].name : "") + label("part", finding.part) +
               label("peer", finding.peer ? hosts[*finding.peer].name : "") +
               label("kind", name_of(finding.kind)) + label("severity", name_of(finding.severity)) +
               component_labels(finding)];
    for (const std::size_t host : finding.hosts)
      affected[label("host", hosts[host].name) + component_labels(finding)] = 1;
  }
  set_counts({out, run, "findings", "How many findings name a host, a part, a pair or a component."},
             findings);
  set_counts({out, run, "host_affected", "1 for each host that a finding between hosts affects."}, affected);

  const auto tasks_by_host = tasks_of_hosts(run);
  Gauge statuses{out, run, "results", "How many of a host's results ended with a status."};
  for (std::size_t host = 0; host < tasks_by_host.size(); ++host) {
    const std::string host_label = label("host", host < hosts.size() ? hosts[host].name : "");
    std::map<std::string_view, int> counts;
    for (const char* status : names_of(Status{})) counts[status] = 0;
    for (const std::size_t index : tasks_by_host[host]) ++counts[name_of(run.results[index].status)];
    for (const auto& [status, count] : counts) statuses.set(host_label + label("status", status), count);
  }
  write_values({out, run, "result_value", "A measured value, in the unit that its label gives."}, run,
               tasks_by_host);
}

}  // namespace shakedown::report
