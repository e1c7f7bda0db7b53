#include "report/json.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <concepts>
#include <nlohmann/json.hpp>

#include "core/statistics.hpp"
#include "model/names.hpp"
#include "model/origins.hpp"
#include "model/serialize.hpp"
#include "model/xid_lines.hpp"
#include "report/checks.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json{};
}

Json or_null(const std::string& text) { return text.empty() ? Json{} : Json(text); }

Json describe_device(const PciDevice& device) {
  return {{"index", device.index},
          {"pci", device.pci},
          {"model", or_null(device.model)},
          {"numa", or_null(device.numa)},
          {"idle_link_gb_per_s", device.link_gb_per_s > 0 ? Json(device.link_gb_per_s) : Json{}},
          {"bridges", device.bridges}};
}

Json describe_host(const Host& host) {
  Json json{{"name", host.name}, {"cpu_model", or_null(host.cpu_model)}, {"versions", host.versions}};
  for (const char* list : {"numa_nodes", "gpus", "unseen_gpus", "nics"}) json[list] = Json::array();
  for (const NumaNode& node : host.numa_nodes) {
    json["numa_nodes"].push_back({{"id", node.id},
                                  {"cpus", format_ranges(node.cpus())},
                                  {"cores", node.cores.size()},
                                  {"memory_bytes", node.memory},
                                  {"holds_host_memory", node.holds_host_memory}});
  }
  for (const Gpu& gpu : host.gpus) {
    json["gpus"]
        .emplace_back(describe_device(gpu))
        .update({{"uuid", gpu.uuid == gpu.pci ? Json{} : or_null(gpu.uuid)},
                 {"rank", gpu.rank},
                 {"cpus", format_ranges(gpu.binding.cpus())},
                 {"memory_numa", gpu.binding.memory_numa},
                 {"local", gpu.numa
                               ? Json(gpu.numa == gpu.binding.cpu_numa && gpu.numa == gpu.binding.memory_numa)
                               : Json{}},
                 {"memory_bytes", gpu.memory},
                 {"mig", gpu.mig},
                 {"nic", or_null(gpu.nic)},
                 {"extra_nics", gpu.extra_nics},
                 {"facts", gpu.facts.parse()}});
  }
  for (const UnseenGpu& gpu : host.unseen_gpus)
    json["unseen_gpus"].emplace_back(describe_device(gpu))["withheld"] = gpu.withheld;
  for (const Nic& nic : host.nics) {
    json["nics"]
        .emplace_back(describe_device(nic))
        .update({{"device", or_null(nic.device)}, {"rdma", nic.rdma}, {"facts", nic.facts.parse()}});
  }
  return json;
}

Json describe_check(const Check& check, bool has_run) {
  Json json{{"name", check.name},
            {"against", name_of(check.against)},
            {"bytes", check.bytes > 0 ? Json(check.bytes) : Json{}},
            {"limit", or_null(check.limit)},
            {"only_warns", check.only_warns},
            {"unit", or_null(check.unit)},
            {"source", check.source},
            {"count", check.count}};
  json["worst"] = has_run ? or_null(check.worst) : Json{};
  json["where"] = has_run ? or_null(check.where) : Json{};
  json["margin"] = has_run ? or_null(check.margin) : Json{};
  json["outcome"] = has_run ? Json(name_of(check.outcome)) : Json{};
  return json;
}

Json describe_component(const std::optional<FabricComponent>& component) {
  return component ? Json{{"kind", name_of(component->kind)}, {"name", component->name}} : Json{};
}

class Writer {
 public:
  Writer(std::ostream& out, const Inventory& inventory) : out_{out}, inventory_{inventory} {
    for (const Host& host : inventory.hosts) host_names_.push_back(json_string(host.name));
  }

  // Writes `"key": [`, a line for each item, and `]`.
  template <typename Item>
  void list(const char* key, std::size_t count, Item write_item) {
    out_ << '"' << key << "\": [";
    for (std::size_t index = 0; index < count; ++index) {
      line_.assign(index == 0 ? "\n" : ",\n");
      write_item(index);
      out_ << line_;
    }
    out_ << "\n]";
  }

  void ranks_and_hosts(const Judgement* judgement) {
    list("ranks", inventory_.ranks.size(), [&](std::size_t index) {
      const Rank& rank = inventory_.ranks[index];
      line_ += dump({{"rank", rank.rank},
                     {"host", inventory_.hosts[rank.host].name},
                     {"numa", rank.binding.cpu_numa},
                     {"memory_numa", rank.binding.memory_numa},
                     {"cpus", format_ranges(rank.cpus)},
                     {"inherited_cpus", or_null(format_ranges(rank.inherited_cpus))},
                     {"settings", rank.settings}});
    });
    out_ << ",\n";
    list("hosts", inventory_.hosts.size(), [&](std::size_t index) {
      Json host = describe_host(inventory_.hosts[index]);
      host["verdict"] = judgement != nullptr ? Json(name_of(judgement->hosts[index])) : Json{};
      line_ += dump(host);
    });
  }

  void findings(const std::vector<Finding>& findings) {
    const auto host_name = [&](const std::optional<std::size_t>& host) {
      return host ? Json(inventory_.hosts[*host].name) : Json{};
    };
    list("findings", findings.size(), [&](std::size_t index) {
      const Finding& finding = findings[index];
      line_ += dump({{"severity", name_of(finding.severity)},
                     {"kind", name_of(finding.kind)},
                     {"host", host_name(finding.host)},
                     {"part", or_null(finding.part)},
                     {"peer", host_name(finding.peer)},
                     {"component", describe_component(finding.component)},
                     {"hosts", affected_hosts(inventory_, finding)},
                     {"message", finding.message},
                     {"fix", finding.fix},
                     {"results", finding.results},
                     {"measured", or_null(finding.measured)},
                     {"expected", or_null(finding.expected)}});
    });
  }

  void checks(const std::vector<Check>& checks, const std::vector<NotChecked>& not_checked, bool has_run) {
    list("checks", checks.size(),
         [&](std::size_t index) { line_ += dump(describe_check(checks[index], has_run)); });
    out_ << ",\n";
    list("not_checked", not_checked.size(), [&](std::size_t index) {
      line_ += dump({{"what", not_checked[index].what}, {"reason", not_checked[index].reason}});
    });
  }

  void xids(const std::vector<Xid>& xids) {
    list("xids", xids.size(), [&](std::size_t index) {
      const Xid& xid = xids[index];
      line_ += dump({{"host", inventory_.hosts[xid.host].name},
                     {"part", or_null(label_of(source_of(inventory_, xid)))},
                     {"pci", xid.pci},
                     {"xid", xid.number},
                     {"from_switch", xid.from_switch},
                     {"text", or_null(xid.text)},
                     {"result", or_null(xid.task)},
                     {"after_s", xid.after.count()}});
    });
  }

  void step(const Step& step) {
    line_ += "{\"tasks\":[";
    for (const Task& task : step) {
      open_task(task);
      line_ += &task == &step.back() ? "}" : "},";
    }
    line_ += "]}";
  }

  void result(const Task& task, const Result& result, const TightestCheck* tightest, const Origin* origin) {
    const bool measured = result.status == Status::measured;
    open_task(task);
    add(FMT_COMPILE(R"(,"status":"{}","reason":{},"value":)"), name_of(result.status),
        measured ? "null" : json_string(result.reason));
    number(measured ? result.value : NAN);
    if (!result.role_values.empty()) {
      line_ += R"(,"role_values":[)";
      for (const float value : result.role_values) {
        number(value);
        line_ += ',';
      }
      line_.back() = ']';
    }
    if (tightest != nullptr) {
      add(FMT_COMPILE(R"(,"check":{},"margin":)"), tightest->check);
      number(tightest->margin);
    } else {
      line_ += R"(,"check":null,"margin":null)";
    }
    if (origin != nullptr) add(FMT_COMPILE(R"(,"run":{})"), json_string(origin->name));
    add(FMT_COMPILE(R"(,"unit":{},"retest_of":{},"stats":{{)"),
        task.test->unit.empty() ? "null" : json_string(task.test->unit),
        task.retest_of ? std::to_string(*task.retest_of) : "null");
    if (!result.samples_s.empty()) stats(result.samples_s);
    add(FMT_COMPILE(R"(}},"details":{}}})"), result.details.text());
  }

 private:
  template <typename Format, typename... Values>
  void add(const Format& format, const Values&... values) {
    fmt::format_to(std::back_inserter(line_), format, values...);
  }

  void number(std::floating_point auto value) {
    if (std::isfinite(value))
      add(FMT_COMPILE("{}"), value);
    else
      line_ += "null";
  }

  // A task on more than two hosts belongs to none of them.
  void open_task(const Task& task) {
    const std::size_t hosts = task.hosts.size();
    const auto name_at = [&](bool applies, std::size_t at) {
      return applies ? std::string_view{host_names_[task.hosts[at]]} : "null";
    };
    add(FMT_COMPILE(R"({{"suite":{},"name":{},"host":{},"peer":{},"size_bytes":{})"),
        json_string(task.test->suite), json_string(task.test->name), name_at(hosts <= 2, 0),
        name_at(hosts == 2, 1), task.test->bytes > 0 ? std::to_string(task.test->bytes) : "null");
    for (std::size_t at = 0; hosts > 2 && at < hosts; ++at)
      add(FMT_COMPILE("{}{}{}"), at == 0 ? ",\"hosts\":[" : ",", name_at(true, at),
          at + 1 == hosts ? "]" : "");
  }

  void stats(const std::vector<float>& samples) {
    const Statistics of = summarize(samples);
    const auto narrow = [](double value) { return static_cast<float>(std::clamp(value, -3e38, 3e38)); };
    add(FMT_COMPILE(
            R"("samples":{},"mean_s":{},"median_s":{},"stddev_s":{},"min_s":{},"max_s":{},"ci95_s":{},"samples_s":[)"),
        of.count, narrow(of.mean), narrow(of.median), narrow(of.deviation), narrow(of.min), narrow(of.max),
        narrow(of.ci95));
    for (const float sample : samples) add(FMT_COMPILE("{},"), sample);
    line_.back() = ']';
  }

  std::ostream& out_;
  const Inventory& inventory_;
  std::vector<std::string> host_names_;
  std::string line_;
};

}  // namespace

void write_json(std::ostream& out, const Run& run, const Judgement& judgement) {
  Json about{{"command", run.info.command},
             {"started", run.info.started},
             {"took_s", run.took ? Json(run.took->count()) : Json{}},
             {"versions", run.info.versions},
             {"options", encode(run.info.options)},
             {"expectations", run.info.expectations.parse()}};
  for (const Origin& origin : run.info.joined) about["joined"].push_back(encode(origin));
  for (const Resumption& launch : run.resumptions) {
    about["resumed"].push_back({{"command", launch.command},
                                {"started", launch.started},
                                {"after_s", launch.after.count()},
                                {"ranks", launch.ranks.size()}});
  }
  if (!run.info.judged_again_by.empty()) about["judged_again_by"] = run.info.judged_again_by;
  out << fmt::format(
      "{{\"schema\": {}, \"verdict\": \"{}\", \"source\": \"{}\", \"scope\": {},\n\"run\": {},\n",
      schema_version, name_of(judgement.verdict), name_of(run.info.source), dump(or_null(judgement.scope)),
      dump(about));
  Writer writer{out, run.inventory};
  writer.findings(judgement.findings);
  out << ",\n";
  writer.checks(judgement.checks, judgement.not_checked, true);
  out << ",\n";
  writer.xids(run.xids);
  out << ",\n";
  writer.ranks_and_hosts(&judgement);
  out << ",\n";
  writer.list("results", run.tasks.size(), [&](std::size_t task) {
    writer.result(run.tasks[task], run.results[task], tightest_of(judgement, task), origin_of(run, task));
  });
  out << "}\n";
}

void write_plan_json(std::ostream& out, const Plan& plan) {
  out << fmt::format(
      "{{\"schema\": {}, \"hosts_from\": {}, \"assumed\": {}, \"estimate_s\": {:.1f}, \"checked_hosts\": "
      "{},\n",
      schema_version, json_string(plan.hosts_from), dump(plan.assumed), plan.estimate.count(),
      plan.checked_hosts);
  Writer writer{out, plan.inventory};
  writer.findings(plan.notes);
  out << ",\n";
  writer.checks(plan.checks, plan.not_checked, false);
  out << ",\n";
  writer.ranks_and_hosts(nullptr);
  out << ",\n";
  writer.list("steps", plan.steps.size(), [&](std::size_t step) { writer.step(plan.steps[step]); });
  out << "}\n";
}

}  // namespace shakedown::report
