#include "report/html/page_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/statistics.hpp"
#include "model/names.hpp"
#include "report/checks.hpp"
#include "report/exports_common.hpp"
#include "report/html/page_fabric.hpp"
#include "report/html/page_readings.hpp"

namespace shakedown::report {
namespace {

// A value takes three digits in base 90, so that a million fit a page that can be mailed. model.js undoes
// this.
constexpr int mantissas = 9000;
constexpr int least_exponent = -12;
constexpr int exponents = 30;
constexpr int zero_code = 2 * exponents * mantissas;
constexpr int no_value_code = zero_code + 1;
constexpr int first_outcome_code = zero_code + 2;
constexpr std::size_t code_length = 3;

constexpr std::size_t most_outcomes = 2000;
constexpr std::size_t longest_reason = 400;
constexpr std::size_t most_cited_results = 200'000;
constexpr std::size_t most_findings = 30'000;
constexpr Bytes largest_details = 16 * KiB;

// Keeps the digits that the page shows: three under 10, and four from there on.
int code_of(double value) {
  if (!std::isfinite(value)) return no_value_code;
  const double size = std::abs(value);
  if (size < std::pow(10.0, least_exponent)) return zero_code;
  int exponent = static_cast<int>(std::floor(std::log10(size)));
  const int step = exponent < 1 ? 10 : 1;
  int mantissa = step * static_cast<int>(std::lround(size / std::pow(10.0, exponent - 3) / step));
  if (mantissa >= 1000 + mantissas) {
    mantissa = 1000;
    ++exponent;
  }
  const int slot = exponent - least_exponent;
  if (slot < 0 || slot >= exponents) return no_value_code;
  return (slot + (value < 0 ? exponents : 0)) * mantissas + mantissa - 1000;
}

void append_code(std::string& text, int code) {
  for (const int digit : {code / 8100, code / 90 % 90, code % 90}) {
    int letter = '#' + digit;
    if (letter >= '<') ++letter;
    if (letter >= '\\') ++letter;
    text += static_cast<char>(letter);
  }
}

// A JSON array that holds each item once.
class Pool {
 public:
  std::size_t add(const std::string& json) {
    const auto [item, is_new] = indexes_.emplace(json, indexes_.size());
    if (is_new) items_ += (items_.empty() ? "" : ",") + json;
    return item->second;
  }
  bool has(const std::string& json) const { return indexes_.contains(json); }
  std::size_t size() const { return indexes_.size(); }
  std::string json() const { return "[" + items_ + "]"; }

 private:
  std::unordered_map<std::string, std::size_t> indexes_;
  std::string items_;
};

Json or_null(const auto& optional) { return optional ? Json(*optional) : Json(); }

std::string describe(const Test& test) {
  return dump({{"suite", test.suite},
               {"name", test.name},
               {"unit", test.unit},
               {"lowerIsBetter", test.lower_is_better},
               {"like", test.metric},
               {"resource", name_of(test.resource)},
               {"judged", test.tolerance != Tolerance::unjudged},
               {"bytes", test.bytes},
               {"cell", Json::array({test.cell.table, test.cell.row, test.cell.column})},
               {"parts", test.parts}});
}

Json describe(const PciDevice& device) {
  return {{"index", device.index},
          {"pci", device.pci},
          {"model", device.model},
          {"numa", or_null(device.numa)},
          {"bridges", device.bridges}};
}

// All that like hosts share.
std::string shape_of(const Host& host) {
  Json gpus = Json::array();
  for (const Gpu& gpu : host.gpus) {
    Json& item = gpus.emplace_back(describe(gpu));
    item["nic"] = or_null(gpu.nic);
    item["peers"] = Json::object();
    for (const PeerLink& link : gpu.peers) {
      if (link.accessible) item["peers"][link.kind].push_back(link.gpu);
    }
  }
  for (const UnseenGpu& gpu : host.unseen_gpus) {
    gpus.emplace_back(describe(gpu))["unseen"] = gpu.withheld ? "withheld" : "missing";
  }
  Json nics = Json::array();
  for (const Nic& nic : host.nics) nics.emplace_back(describe(nic))["device"] = nic.device;
  Json nodes = Json::array();
  for (const NumaNode& node : host.numa_nodes) {
    nodes.push_back({{"id", node.id}, {"cores", node.cores.size()}, {"gib", (node.memory + GiB / 2) / GiB}});
  }
  return dump({{"cpu", host.cpu_model},
               {"nodes", nodes},
               {"gpus", gpus},
               {"nics", nics},
               {"versions", host.versions},
               {"noGpuReason", host.no_gpu_reason}});
}

std::string hosts_json(const Run& run, const Judgement& judgement) {
  Pool shapes;
  Json hosts = Json::array();
  for (std::size_t index = 0; index < run.inventory.hosts.size(); ++index) {
    const Host& host = run.inventory.hosts[index];
    Json identities = Json::array();
    for (const Gpu& gpu : host.gpus) identities.push_back(Json::array({gpu.uuid, serial_of(gpu)}));
    Json guids = Json::array();
    for (const Nic& nic : host.nics) guids.push_back(text_in(nic.facts, "guid"));
    hosts.push_back(Json::array(
        {host.name, name_of(judgement.hosts[index]), shapes.add(shape_of(host)), identities, guids}));
  }
  return fmt::format(R"("hosts":{},"shapes":{})", dump(hosts), shapes.json());
}

// Results go in groups, one for each set of hosts, with those that compare with nothing set aside. Like hosts
// share the list of their tests.
class Results {
 public:
  explicit Results(const Run& run) : run_{run}, ids_(run.tasks.size()) {}

  std::string json() {
    std::map<std::pair<std::string_view, std::vector<std::size_t>>, std::vector<std::size_t>> groups;
    for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
      const Task& task = run_.tasks[index];
      const std::string_view aside = task.retest_of                ? "retest"
                                     : run_.results[index].reduced ? "without its bad members"
                                                                   : "";
      groups[{aside, task.hosts}].push_back(index);
    }
    Pool layouts;
    std::vector<std::string> items;
    std::size_t next_id = 0;
    for (const auto& [key, tasks] : groups) {
      std::vector<std::size_t> tests;
      std::string codes;
      for (const std::size_t task : tasks) {
        ids_[task] = next_id++;
        tests.push_back(test_number(*run_.tasks[task].test));
        append_code(codes, result_code(run_.results[task]));
      }
      items.push_back(
          fmt::format(R"([{},{},"{}","{}"])", dump(key.second), layouts.add(dump(tests)), codes, key.first));
    }
    return fmt::format(R"("tests":{},"outcomes":{},"layouts":{},"groups":[{}])", tests_.json(),
                       outcomes_.json(), layouts.json(), join(items, ","));
  }

  // A result's place on the page, once json() has run.
  std::size_t id_of(std::size_t task) const { return ids_[task]; }

 private:
  std::size_t test_number(const Test& test) {
    const auto [known, is_new] = test_numbers_.emplace(&test, 0);
    if (is_new) known->second = tests_.add(describe(test));
    return known->second;
  }

  int result_code(const Result& result) {
    if (result.status == Status::measured) return code_of(result.value);
    const auto outcome = [&](std::string_view reason) {
      return fmt::format(R"(["{}",{}])", name_of(result.status),
                         json_string(reason.substr(0, longest_reason)));
    };
    std::string json = outcome(result.reason);
    if (outcomes_.size() >= most_outcomes && !outcomes_.has(json))
      json = outcome("report.json has the reason");
    return first_outcome_code + static_cast<int>(outcomes_.add(json));
  }

  const Run& run_;
  std::vector<std::size_t> ids_;
  std::unordered_map<const Test*, std::size_t> test_numbers_;
  Pool tests_;
  Pool outcomes_;
};

// A finding on a counter or a link also cites the test that read it, whose own figure may be fine.
bool is_out_of_line(const Run& run, const Judgement& judgement, const Finding& finding, std::size_t result) {
  if (run.results[result].status != Status::measured || finding.kind == Kind::slow ||
      finding.kind == Kind::flaky || finding.component)
    return true;
  if (finding.kind == Kind::throttled && run.tasks[result].test->unit == "MHz") return true;
  const TightestCheck* tightest = tightest_of(judgement, result);
  return tightest != nullptr &&
         judgement.checks[static_cast<std::size_t>(tightest->check)].outcome != Outcome::pass &&
         (tightest->margin < 0 || result != finding.results.front());
}

std::string medians_json(const OneHost* one_host) {
  if (one_host == nullptr) return "null";
  Json medians = Json::array();
  for (const PeerMedian& kind : one_host->medians)
    medians.push_back(Json::array({kind.metric, kind.bytes, kind.unit, kind.count, kind.median}));
  return dump(medians);
}

std::string findings_json(const Run& run, const Judgement& judgement, const Results& results) {
  const std::size_t count = std::min(judgement.findings.size(), most_findings);
  Json findings = Json::array();
  for (std::size_t index = 0; index < count; ++index) {
    const Finding& finding = judgement.findings[index];
    Json cited = Json::array();
    Json sound = Json::array();
    for (std::size_t at = 0; at < std::min(finding.results.size(), most_cited_results / count); ++at) {
      cited.push_back(results.id_of(finding.results[at]));
      if (!is_out_of_line(run, judgement, finding, finding.results[at])) sound.push_back(cited.back());
    }
    findings.push_back(
        Json::array({name_of(finding.severity), name_of(finding.kind), or_null(finding.host), finding.part,
                     or_null(finding.peer), finding.results.size(), cited,
                     finding.component ? title_of(*finding.component) : "", finding.hosts, sound}));
  }
  return dump(findings);
}

// Each finding's most telling results, and then the rest.
std::vector<std::size_t> by_importance(const Run& run, const Judgement& judgement, std::size_t& cited_count) {
  constexpr std::size_t telling = 8;
  std::vector<std::size_t> order;
  std::vector<bool> taken(run.results.size());
  const auto take = [&](std::size_t result) {
    if (!taken[result]) order.push_back(result);
    taken[result] = true;
  };
  for (std::size_t place = 0; place < telling; ++place) {
    for (const Finding& finding : judgement.findings) {
      if (place < finding.results.size()) take(finding.results[place]);
    }
  }
  cited_count = order.size();
  for (std::size_t result = 0; result < taken.size(); ++result) take(result);
  return order;
}

bool has_series(const Result& result) {
  return result.details.text().find("\"series\":{") != std::string_view::npos;
}

// Where series are: with each of a task's workers, or else with the task.
std::vector<Json*> recorders_in(Json& details) {
  std::vector<Json*> recorders;
  if (details.contains("members")) {
    for (Json& member : details["members"]) recorders.push_back(&member);
  }
  std::erase_if(recorders, [](const Json* recorder) { return !recorder->contains("series"); });
  if (recorders.empty() && details.contains("series")) return {&details};
  return recorders;
}

std::string details_of(const Result& result) {
  Json details = result.details.parse();
  for (Json* recorder : recorders_in(details)) recorder->erase("series");
  details.erase("series");
  const std::string text = dump(details);
  const Statistics times = summarize(result.samples_s);
  return fmt::format("[{},{},{:.4g},{:.2g}]", text.size() <= largest_details ? text : "{}", times.count,
                     std::isfinite(times.median) ? times.median : 0,
                     std::isfinite(times.cv()) ? times.cv() : 0);
}

// The codes of the means of each `merged` values.
std::string merge_readings(const Json& values, std::size_t merged) {
  std::string codes;
  for (std::size_t first = 0; first < values.size(); first += merged) {
    double sum = 0;
    double count = 0;
    for (std::size_t at = first; at < std::min(first + merged, values.size()); ++at) {
      if (!values.at(at).is_number()) continue;
      sum += values[at].get<double>();
      ++count;
    }
    append_code(codes, count > 0 ? code_of(sum / count) : no_value_code);
  }
  return codes;
}

// [[heading, codes]...] in about `room` bytes. Nothing if that is too few, or for a shape that it does not
// know.
std::optional<std::string> series_of(const Result& result, Bytes room, Pool& headings) {
  constexpr Bytes line_overhead = 10;
  constexpr std::size_t fewest_points = 3;
  try {
    Json details = result.details.parse();
    const std::vector<Json*> recorders = recorders_in(details);
    std::size_t lines = 0;
    for (const Json* recorder : recorders) lines += recorder->at("series").at("lines").size();
    if (lines == 0 || room / lines < line_overhead + code_length * fewest_points) return std::nullopt;
    const std::size_t points = (room / lines - line_overhead) / code_length;
    Json packed = Json::array();
    for (const Json* recorder : recorders) {
      const Json& series = recorder->at("series");
      for (const Json& line : series.at("lines")) {
        const std::size_t merged = std::max<std::size_t>(1, (line.at("values").size() + points - 1) / points);
        const std::size_t heading = headings.add(dump({{"name", line.at("name")},
                                                       {"unit", line.at("unit")},
                                                       {"gpu", recorder->value("gpu", Json{})},
                                                       {"nic", recorder->value("nic", Json{})},
                                                       {"interval", series.at("interval_s")},
                                                       {"merged", merged}}));
        packed.push_back(Json::array({heading, merge_readings(line.at("values"), merged)}));
      }
    }
    return dump(packed);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string extras_json(const Run& run, const Judgement& judgement, const Results& results, Bytes room) {
  constexpr std::size_t most_results_with_details = 5000;
  constexpr Bytes whole_series = 64 * KiB;
  std::size_t cited_count = 0;
  const std::vector<std::size_t> order = by_importance(run, judgement, cited_count);
  const auto add = [&](std::vector<std::string>& items, std::size_t result, const std::string& json) {
    std::string item = fmt::format(R"("{}":{})", results.id_of(result), json);
    if (item.size() >= room) return;
    room -= item.size() + 1;
    items.push_back(std::move(item));
  };

  std::vector<std::string> details;
  const Bytes kept_for_series = std::ranges::any_of(run.results, has_series) ? room / 4 * 3 : 0;
  const std::size_t detailed = order.size() <= most_results_with_details ? order.size() : cited_count;
  for (std::size_t place = 0; place < detailed && room > kept_for_series; ++place) {
    add(details, order[place], details_of(run.results[order[place]]));
  }

  std::vector<std::string> series;
  Pool headings;
  auto waiting = static_cast<std::size_t>(std::ranges::count_if(run.results, has_series));
  const Bytes kept_for_others = room / 4 * 3;
  for (std::size_t place = 0; place < order.size() && waiting > 0; ++place) {
    const Result& result = run.results[order[place]];
    if (!has_series(result)) continue;
    const bool favoured = place < cited_count && room > kept_for_others;
    if (const auto json = series_of(result, std::max(room / waiting, favoured ? whole_series : 0), headings))
      add(series, order[place], *json);
    --waiting;
  }
  return fmt::format(R"("details":{{{}}},"series":{{{}}},"headings":{})", join(details, ","),
                     join(series, ","), headings.json());
}

}  // namespace

std::string page_data(const Run& run, const Judgement& judgement, const OneHost* one_host, Bytes budget) {
  Results results{run};
  std::string json = fmt::format("{{{},{}", hosts_json(run, judgement), results.json());
  json += fmt::format(R"(,"findings":{},"fabric":{},"readings":{},"medians":{},)",
                      findings_json(run, judgement, results), fabric_json(run.inventory, judgement),
                      readings_json(run, judgement), medians_json(one_host));
  json += extras_json(run, judgement, results, budget - std::min(budget, json.size())) + "}";

  // A "<" can only be inside a string, where it could end the element.
  std::string safe;
  safe.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

}  // namespace shakedown::report
