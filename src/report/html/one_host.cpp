// Copies what is known to be the host's own, so that whatever a run gains later stays out until it is added
// here.

#include "report/html/one_host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "report/checks.hpp"
#include "report/exports_common.hpp"
#include "report/html/redactor.hpp"

namespace shakedown::report {
namespace {

std::size_t index_of(const Inventory& inventory, const std::string& name) {
  std::vector<std::string> names;
  for (const Host& host : inventory.hosts) {
    if (host.name == name) return names.size();
    names.push_back(printable(host.name));
  }
  throw UsageError{fmt::format("the run has no host '{}'", printable(name)),
                   "choose from " + join_some(names)};
}

std::string_view gpu_model_of(const Host& host) {
  return host.gpus.empty() ? std::string_view{} : host.gpus.front().model;
}

class Extractor {
 public:
  Extractor(const Run& run, const Judgement& judgement, std::size_t host)
      : run_{run}, judgement_{judgement}, host_{host}, redact_{run.inventory, host} {}

  OneHost extract() && {
    copy_info();
    copy_inventory();
    copy_results();
    copy_findings();
    copy_checks();
    copy_omissions();
    find_medians();
    return std::move(own_);
  }

 private:
  bool is_own(const Finding& finding) const { return finding.host == host_ || finding.peer == host_; }

  // The commands and the order are left out, since they list hosts in forms that no search would find.
  void copy_info() {
    RunInfo& info = own_.run.info;
    info = {.source = run_.info.source,
            .started = run_.info.started,
            .versions = run_.info.versions,
            .options = run_.info.options,
            .judged_again_by = redact_(run_.info.judged_again_by)};
    for (Origin origin : run_.info.joined) {
      origin.name = redact_(origin.name);
      origin.command.clear();
      info.joined.push_back(std::move(origin));
    }
    own_.run.took = run_.took;
    own_.judgement.verdict = judgement_.hosts[host_];
    own_.judgement.hosts = {judgement_.hosts[host_], Verdict::pass};
    own_.judgement.scope = redact_(judgement_.scope);
  }

  void copy_inventory() {
    own_.run.inventory.hosts = {run_.inventory.hosts[host_], Host{.name = another_host}};
    for (Rank rank : run_.inventory.ranks) {
      if (rank.host != host_) continue;
      rank.host = 0;
      for (auto& [name, value] : rank.settings) value = redact_(value);
      own_.run.inventory.ranks.push_back(std::move(rank));
    }
  }

  void redact_strings(Json& json) const {
    if (json.is_string()) json = redact_(json.get<std::string>());
    if (!json.is_structured()) return;
    for (Json& inner : json) redact_strings(inner);
  }

  void copy_result(std::size_t index) {
    const Task& task = run_.tasks[index];
    const Result& result = run_.results[index];
    places_[index] = own_.run.tasks.size();
    Task& copy = own_.run.tasks.emplace_back(Task{.test = task.test});
    copy.hosts.assign(task.hosts.size(), 1);
    copy.hosts.front() = 0;
    // The page asks only whether it is a retest, and the first attempt may have been left out.
    if (task.retest_of) copy.retest_of = places_[index];
    Result& kept = own_.run.results.emplace_back(Result{.status = result.status,
                                                        .fault = result.fault,
                                                        .reduced = result.reduced,
                                                        .reason = redact_(result.reason),
                                                        .value = result.value,
                                                        .samples_s = result.samples_s});
    // Those of a shared test have every member's figures.
    if (task.hosts.size() > 1 || result.details.empty()) return;
    Json details = result.details.parse();
    redact_strings(details);
    kept.details = details;
  }

  void copy_results() {
    std::set<std::size_t> cited;
    std::set<std::size_t> blamed_on_others;
    for (const Finding& finding : judgement_.findings)
      (is_own(finding) ? cited : blamed_on_others).insert(finding.results.begin(), finding.results.end());
    for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
      const std::vector<std::size_t>& hosts = run_.tasks[index].hosts;
      if (std::ranges::count(hosts, host_) == 0) continue;
      const bool is_its_pair = hosts.size() == 2 && !blamed_on_others.contains(index);
      if (hosts.size() == 1 || is_its_pair || cited.contains(index)) {
        copy_result(index);
      } else {
        ++withheld_results_;
      }
    }
    for (Xid xid : run_.xids) {
      if (xid.host != host_) continue;
      xid.host = 0;
      xid.text = redact_(xid.text);
      xid.task = xid.task && places_.contains(*xid.task) ? std::optional{places_[*xid.task]} : std::nullopt;
      own_.run.xids.push_back(std::move(xid));
    }
  }

  void copy_findings() {
    for (const Finding& finding : judgement_.findings) {
      if (!is_own(finding)) continue;
      Finding& copy = own_.judgement.findings.emplace_back(Finding{.severity = finding.severity,
                                                                   .kind = finding.kind,
                                                                   .host = 0,
                                                                   .part = finding.part,
                                                                   .message = redact_(finding.message),
                                                                   .fix = redact_(finding.fix)});
      if (finding.peer) copy.peer = 1;
      for (const std::size_t result : finding.results) {
        if (places_.contains(result)) copy.results.push_back(places_[result]);
      }
      if (finding.results.empty() || places_.contains(finding.results.front())) {
        copy.measured = finding.measured;
        copy.expected = finding.expected;
      }
    }
  }

  bool mentions_host(const std::string& text) const {
    const std::string& name = run_.inventory.hosts[host_].name;
    return std::ranges::any_of(std::array{" ", ","}, [&](const char* after) {
      return (" " + text + " ").find(" " + name + after) != std::string::npos;
    });
  }

  // A check's worst value is the fleet's, so each is worked out again from this host's results.
  void copy_checks() {
    Judgement& own = own_.judgement;
    own.tightest.resize(own_.run.tasks.size());
    const std::vector<const Finding*> findings = findings_by_result(own_.run, own);
    std::map<int, int> numbers;
    for (const auto& [index, place] : places_) {
      const TightestCheck* tightest = tightest_of(judgement_, index);
      if (tightest == nullptr) continue;
      const Check& whole = judgement_.checks[static_cast<std::size_t>(tightest->check)];
      const auto [number, is_new] = numbers.try_emplace(tightest->check, static_cast<int>(own.checks.size()));
      if (is_new) {
        own.checks.push_back({whole.name, whole.against, whole.bytes, whole.limit, whole.only_warns,
                              whole.unit, redact_(whole.source)});
      }
      own.tightest[place] = {number->second, tightest->margin};
      Check& check = own.checks[static_cast<std::size_t>(number->second)];
      ++check.count;
      if (findings[place] != nullptr) {
        const bool fails = findings[place]->severity == Severity::fail && tightest->margin < 0;
        check.outcome =
            std::max(check.outcome, std::min(whole.outcome, fails ? Outcome::fail : Outcome::warn));
      }
      if (check.margin && *check.margin <= tightest->margin) continue;
      check.margin = tightest->margin;
      check.worst = run_.results[index].value;
      check.where = run_.tasks[index].test->name;
    }
    for (Check check : judgement_.checks) {
      if (check.against != Against::exact || check.outcome == Outcome::pass || !mentions_host(check.where))
        continue;
      check.where = redact_(check.where);
      check.source = redact_(check.source);
      check.count = 1;
      if (check.unit == "mismatches") check.worst.reset();
      own.checks.push_back(std::move(check));
    }
  }

  void copy_omissions() {
    std::vector<NotChecked>& omissions = own_.judgement.not_checked;
    for (const NotChecked& entry : judgement_.not_checked) {
      NotChecked copy{redact_(entry.what), redact_(entry.reason)};
      if ((copy.what == entry.what && copy.reason == entry.reason) || mentions_host(entry.reason))
        omissions.push_back(std::move(copy));
    }
    const char* reason = "they concern other hosts too, so only the fleet's report has them";
    if (withheld_results_ > 0) omissions.push_back({count_of(withheld_results_, "shared result"), reason});
    const auto shared = std::ranges::count_if(judgement_.findings, [&](const Finding& finding) {
      return !finding.host && (!finding.component || std::ranges::count(finding.hosts, host_) > 0);
    });
    if (shared > 0) {
      omissions.push_back(
          {count_of(static_cast<std::size_t>(shared), "finding") + " on the network or the whole run",
           reason});
    }
  }

  void find_medians() {
    using Key = std::tuple<std::string_view, Bytes, std::string_view>;
    const auto key_of = [](const Test& test) { return Key{test.metric, test.bytes, test.unit}; };
    struct Values {
      std::vector<double> all;
      std::vector<double> sound;  // Those that no finding cites.
    };
    std::map<Key, Values> values;
    const std::vector<const Finding*> findings = findings_by_result(run_, judgement_);
    for (const Task& task : own_.run.tasks) values[key_of(*task.test)];
    const std::vector<Host>& hosts = run_.inventory.hosts;
    for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
      const Task& task = run_.tasks[index];
      const Result& result = run_.results[index];
      if (result.status != Status::measured || result.reduced || task.retest_of ||
          gpu_model_of(hosts[task.hosts.front()]) != gpu_model_of(hosts[host_]))
        continue;
      const auto kind = values.find(key_of(*task.test));
      if (kind == values.end()) continue;
      kind->second.all.push_back(result.value);
      if (findings[index] == nullptr) kind->second.sound.push_back(result.value);
    }
    for (auto& [key, kind] : values) {
      // As on the fleet's page, two are too few for a median.
      if (kind.all.size() < 3) continue;
      std::vector<double>& counted = kind.sound.empty() ? kind.all : kind.sound;
      std::ranges::sort(counted);
      const auto& [metric, bytes, unit] = key;
      own_.medians.push_back(
          {std::string{metric}, bytes, std::string{unit}, kind.all.size(), quantile(counted, 0.5)});
    }
  }

  const Run& run_;
  const Judgement& judgement_;
  std::size_t host_;
  Redactor redact_;
  OneHost own_;
  std::map<std::size_t, std::size_t> places_;  // Of the run's tasks among those that were copied.
  std::size_t withheld_results_ = 0;
};

}  // namespace

OneHost extract_host(const Run& run, const Judgement& judgement, const std::string& name) {
  return Extractor{run, judgement, index_of(run.inventory, name)}.extract();
}

}  // namespace shakedown::report
