#include "report/exports_common.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/names.hpp"

namespace shakedown::report {

std::string well_formed(std::string_view text) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    return std::string{text};
  }
  // The round trip replaces stray bytes exactly as report.json does.
  const auto utf8 = Json::parse(json_string(text)).get<std::string>();
  std::string clean;
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    const auto code = static_cast<unsigned char>(utf8[at]);
    if (utf8.compare(at, 3, "\uFFFE") == 0 || utf8.compare(at, 3, "\uFFFF") == 0) {
      clean += "\uFFFD";
      at += 2;
    } else if ((code < ' ' && code != '\t' && code != '\n') || code == 0x7f) {
      clean += fmt::format("\\x{:02x}", code);
    } else {
      clean += utf8[at];
    }
  }
  return clean;
}

std::string markup(std::string_view text) {
  std::string escaped;
  for (const char letter : well_formed(text)) {
    if (letter == '<') {
      escaped += "&lt;";
    } else if (letter == '>') {
      escaped += "&gt;";
    } else if (letter == '&') {
      escaped += "&amp;";
    } else if (letter == '"' || letter == '\'' || letter == '\n' || letter == '\t') {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string title_of(const FabricComponent& component) {
  if (component.kind == ComponentKind::nvlink_domain) return "NVLink domain " + component.name;
  const char* kind = name_of(component.kind);
  if (component.name.find(kind) != std::string::npos) return component.name;
  return fmt::format("{} {}", component.kind == ComponentKind::path ? "paths" : kind, component.name);
}

std::vector<std::string> affected_hosts(const Inventory& inventory, const Finding& finding) {
  std::vector<std::string> names;
  names.reserve(finding.hosts.size());
  for (const std::size_t host : finding.hosts) names.push_back(inventory.hosts[host].name);
  return names;
}

std::string reach_of(const Inventory& inventory, const Finding& finding) {
  return finding.hosts.empty() ? ""
                               : "affects " + join_some(affected_hosts(inventory, finding), most_named_hosts);
}

std::string subject_of(const Run& run, const Finding& finding) {
  if (finding.component) return title_of(*finding.component);
  if (!finding.host) return "the run";
  std::string subject = run.inventory.hosts[*finding.host].name;
  if (!finding.part.empty()) subject += " " + finding.part;
  if (finding.peer) subject += " and " + run.inventory.hosts[*finding.peer].name;
  return subject;
}

std::string_view host_of(const Run& run, const Task& task) {
  return task.hosts.size() <= 2 ? run.inventory.hosts[task.hosts[0]].name : std::string_view{};
}

std::string_view peer_of(const Run& run, const Task& task) {
  return task.hosts.size() == 2 ? run.inventory.hosts[task.hosts[1]].name : std::string_view{};
}

std::vector<std::vector<std::size_t>> tasks_of_hosts(const Run& run) {
  std::vector<std::vector<std::size_t>> tasks(run.inventory.hosts.size() + 1);
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const std::vector<std::size_t>& hosts = run.tasks[index].hosts;
    (hosts.size() <= 2 ? tasks[hosts.front()] : tasks.back()).push_back(index);
  }
  return tasks;
}

std::vector<const Finding*> findings_by_result(const Run& run, const Judgement& judgement) {
  std::vector<const Finding*> findings(run.results.size());
  for (const Finding& finding : judgement.findings) {
    for (const std::size_t result : finding.results) {
      const Finding*& gravest = findings.at(result);
      if (gravest == nullptr || gravest->severity < finding.severity) gravest = &finding;
    }
  }
  return findings;
}

std::map<std::string, std::size_t> gpus_by_model(const Inventory& inventory) {
  std::map<std::string, std::size_t> counts;
  for (const Host& host : inventory.hosts) {
    for (const Gpu& gpu : host.gpus) ++counts[gpu.model.empty() ? "GPU" : gpu.model];
  }
  return counts;
}

std::optional<std::time_t> start_time(const Run& run) {
  std::tm time{};
  if (strptime(run.info.started.c_str(), "%Y-%m-%dT%H:%M:%SZ", &time) == nullptr) return std::nullopt;
  return timegm(&time);
}

std::string text_in(const JsonText& object, const char* key) {
  // Most objects lack the key, and a fleet has too many to parse them all.
  if (object.text().find(json_string(key)) == std::string_view::npos) return "";
  const Json parsed = object.parse();
  const auto member = parsed.find(key);
  return member != parsed.end() && member->is_string() ? member->get<std::string>() : "";
}

std::string summary_of(const Origin& origin) {
  return fmt::format("{}, {}, {}; {} of its results count", origin.started, count_of(origin.hosts, "host"),
                     origin.took ? format_time(*origin.took) : "cut short", origin.task_count);
}

std::string second_judgement_of(const Run& run) {
  if (run.info.judged_again_by.empty()) return "";
  return fmt::format("Judged again by {}, in place of the expectations that it ran with",
                     run.info.judged_again_by);
}

}  // namespace shakedown::report
