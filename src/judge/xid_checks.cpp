#include "judge/xid_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "core/text.hpp"
#include "judge/xid_catalogue.hpp"
#include "model/xid_lines.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_named = 4;
constexpr int xid_context_switch_timeout = 109;

enum class Grade { recorded, warn, doubt, fail };

struct Graded {
  const Xid* xid;
  Grade grade = Grade::recorded;
  std::string why;               // Where the catalogue's class does not settle the grade.
  const char* advice = nullptr;  // In place of the catalogue's.
  bool is_everywhere = false;
};

Outcome outcome_of(Grade grade) {
  return grade == Grade::fail ? Outcome::fail : grade == Grade::recorded ? Outcome::pass : Outcome::warn;
}

std::string name_of(const Xid& xid) {
  return fmt::format("{} {}", xid.from_switch ? "SXid" : "Xid", xid.number);
}

class XidCheck {
 public:
  explicit XidCheck(Inspection& all) : all_{all}, run_{all.evidence.run} { find_widespread(); }

  void check_all() {
    std::map<Component, std::vector<Graded>> by_part;
    for (const Xid& xid : run_.xids) by_part[source_of(run_.inventory, xid)].push_back(grade(xid));
    std::vector<std::set<int>> heard(all_.hosts.size());
    std::vector<bool> has_log(all_.hosts.size(), false);
    for (const XidWatch& watch : run_.xid_watches) {
      heard[watch.host].insert(watch.gpus.begin(), watch.gpus.end());
      if (watch.reads_kernel_log) has_log[watch.host] = true;
    }
    for (std::size_t host = 0; host < all_.hosts.size(); ++host) {
      for (const Gpu& gpu : all_.hosts[host].gpus) {
        const Component part = part_of(host, ComponentKind::gpu, gpu.index);
        if (has_log[host] || heard[host].contains(gpu.index)) by_part.try_emplace(part);
        if (!by_part.contains(part)) all_.log.skip(rule_, part, Gap::unreadable);
      }
    }
    for (auto& [part, xids] : by_part) report(part, xids);
    for (const auto& [number, hosts] : reported_everywhere_) report_widespread(number, hosts);
  }

 private:
  // Application Xids that most GPUs of most hosts raised.
  void find_widespread() {
    std::map<int, std::set<Component>> raised_by;
    for (const Xid& xid : run_.xids) {
      if (look_up(xid).kind == XidClass::application)
        raised_by[xid.number].insert(source_of(run_.inventory, xid));
    }
    std::size_t gpus = 0;
    std::size_t hosts = 0;
    for (const Host& host : all_.hosts) gpus += host.gpus.size(), hosts += host.gpus.empty() ? 0U : 1U;
    for (const auto& [number, parts] : raised_by) {
      std::set<std::size_t> their_hosts;
      for (const Component& part : parts) their_hosts.insert(part.host);
      if (parts.size() > 1 && 2 * parts.size() > gpus && 2 * their_hosts.size() > hosts)
        widespread_[number] = parts.size();
    }
  }

  const GpuEvidence* evidence_of(const Xid& xid) const {
    const Component part = source_of(run_.inventory, xid);
    const auto& gpus = all_.evidence.gpus[xid.host];
    const auto found = gpus.find(part.index);
    return part.kind == ComponentKind::gpu && found != gpus.end() ? &found->second : nullptr;
  }

  Graded grade(const Xid& xid) const {
    const auto& stated = xid.from_switch ? all_.order.sxid_grades : all_.order.xid_grades;
    if (const auto found = stated.find(xid.number); found != stated.end()) {
      const std::optional<Severity> severity = found->second;
      return {&xid,
              !severity                    ? Grade::recorded
              : severity == Severity::fail ? Grade::fail
                                           : Grade::warn,
              "the order grades it so"};
    }
    const XidClass kind = look_up(xid).kind;
    if (kind == XidClass::harmless) return {&xid};
    if (!xid.from_switch && source_of(run_.inventory, xid).kind != ComponentKind::gpu)
      return {&xid, Grade::warn, "this job has no GPU at that address"};
    if (kind == XidClass::application) return grade_application(xid);
    // Killing a kernel that waits for a dead partner can look like this.
    const bool may_be_our_doing =
        xid.number == xid_context_switch_timeout && xid.task && ended_with_other_gpus(*xid.task);
    if (kind == XidClass::may_be_fatal || may_be_our_doing) return grade_by_effect(xid);
    return {&xid, kind == XidClass::fatal ? Grade::fail : Grade::warn};
  }

  bool may_have_other_users(const Xid& xid) const {
    const GpuEvidence* own = evidence_of(xid);
    if (run_.info.options.in_service || own == nullptr) return true;
    const Gpu& gpu = *all_.hosts[xid.host].find_gpu(source_of(run_.inventory, xid).index);
    return gpu.mig || own->before.other_processes > 0 || (own->after && own->after->other_processes > 0) ||
           std::ranges::any_of(own->telemetry,
                               [](const auto& read) { return read.second.other_processes > 0; });
  }

  Graded grade_application(const Xid& xid) const {
    // Such an Xid ends the context that raised it, so ours would have crashed.
    if (may_have_other_users(xid) && !(xid.task && run_.results[*xid.task].fault)) return {&xid};
    // A sign-off keeps one without its test only if it failed its own run.
    if (!xid.task && run_.info.joined.empty())
      return {&xid, Grade::warn, "no test had used this GPU yet",
              "find out what ran here before, and run again"};
    if (xid.task && ended_with_other_gpus(*xid.task)) {
      return {&xid, Grade::warn,
              "that test did not end normally, which can cause this on its healthy GPUs too",
              "deal with that test's failure first, then run again"};
    }
    if (widespread_.contains(xid.number)) return {.xid = &xid, .grade = Grade::doubt, .is_everywhere = true};
    return {&xid, Grade::fail};
  }

  // When a member dies or is killed, the memory that the others are using goes with it.
  bool ended_with_other_gpus(std::size_t index) const {
    const Task& task = run_.tasks[index];
    const Result& result = run_.results[index];
    const bool has_partners = task.hosts.size() > 1 || task.test->gpus.size() > 1 ||
                              (task.test->gpus.empty() && all_.hosts[task.hosts.front()].gpus.size() > 1) ||
                              task.test->execution == Execution::worker_per_end;
    return has_partners && (result.status != Status::measured || result.reduced);
  }

  Graded grade_by_effect(const Xid& xid) const {
    constexpr const char* watch_it = "no reset is needed; tell the vendor if it comes back";
    const std::optional<bool> is_fatal = is_called_fatal(xid);
    if (is_fatal == true) return {&xid, Grade::fail};
    if (is_fatal == false && xid.number == xid_recovery_action_changed) return {&xid};
    if (is_fatal == false || xid.from_switch) return {&xid, Grade::warn, "", watch_it};
    const GpuEvidence* own = evidence_of(xid);
    if (own == nullptr || !own->after || !own->after->recovery_action || own->after_task < xid.task) {
      return {&xid, Grade::doubt, "nothing shows whether it was fatal",
              "read its line in the kernel log, or GPU Recovery Action in `nvidia-smi -q`"};
    }
    if (own->after->recovery_action != 0) return {&xid, Grade::fail};
    return {&xid, Grade::warn, "the GPU needed no recovery", watch_it};
  }

  std::string describe(const Graded& graded) const {
    const Xid& xid = *graded.xid;
    std::string text = fmt::format("{} ({})", name_of(xid), look_up(xid).meaning);
    if (source_of(run_.inventory, xid).kind != ComponentKind::gpu) text += " at " + printable(xid.pci);
    if (xid.task) text += " during or after " + run_.tasks[*xid.task].test->name;
    if (!graded.why.empty()) text += "; " + graded.why;
    return text;
  }

  // The gravest leads, and of those the first, since one error brings on others.
  void report(const Component& part, std::vector<Graded>& xids) {
    std::ranges::stable_sort(xids, std::greater{}, &Graded::grade);
    std::vector<std::string> names;
    double counted = 0;
    for (const Graded& graded : xids) {
      if (graded.is_everywhere) reported_everywhere_[graded.xid->number].insert(part.host);
      if (std::ranges::count(names, name_of(*graded.xid)) > 0) continue;
      names.push_back(name_of(*graded.xid));
      if (graded.grade != Grade::recorded) ++counted;
    }
    all_.log.record(rule_, part, counted, xids.empty() ? Outcome::pass : outcome_of(xids.front().grade));
    const auto lead = std::ranges::find(xids, false, &Graded::is_everywhere);
    if (lead == xids.end() || lead->grade == Grade::recorded) return;

    std::string message = describe(*lead);
    std::erase(names, name_of(*lead->xid));
    if (!names.empty()) message += "; also " + join_some(names, most_named);
    // NVML's event may have come before the line.
    const auto logged = std::ranges::find_if(xids, [&](const Graded& other) {
      return other.grade == lead->grade && other.xid->number == lead->xid->number && !other.xid->text.empty();
    });
    if (logged != xids.end())
      message += fmt::format("; the kernel logged \"{}\"", printable(logged->xid->text));
    Case& found =
        all_.add(part, lead->grade == Grade::fail ? Severity::fail : Severity::warn, Kind::errors,
                 std::move(message), lead->advice != nullptr ? lead->advice : look_up(*lead->xid).advice);
    if (lead->xid->task) found.finding.results = {*lead->xid->task};
    if (lead->grade == Grade::doubt) found.in_doubt = {part.host};
  }

  void report_widespread(int number, const std::set<std::size_t>& hosts) {
    all_.add(
            whole_run, Severity::warn, Kind::errors,
            fmt::format("Xid {} ({}) came from {}, which is most of them, so the cause is likely software",
                        number, look_up({.number = number}).meaning, count_of(widespread_.at(number), "GPU")),
            "replace no GPU for this: try another driver, and report it as a bug in Shakedown")
        .in_doubt = {hosts.begin(), hosts.end()};
  }

  const Rule rule_{"Xid errors", Bound::at_most, 0, "errors",
                   "graded by NVIDIA's catalogue, or by the order"};
  Inspection& all_;
  const Run& run_;
  std::map<int, std::size_t> widespread_;                     // How many GPUs raised each.
  std::map<int, std::set<std::size_t>> reported_everywhere_;  // Their hosts.
};

}  // namespace

void inspect_xids(Inspection& inspection) { XidCheck{inspection}.check_all(); }

void list_unheard_xids(const Run& run, std::vector<NotChecked>& not_checked) {
  std::map<std::string, std::set<std::size_t>> hosts_by_trouble;
  for (const XidWatch& watch : run.xid_watches) {
    if (!watch.trouble.empty()) hosts_by_trouble[watch.trouble].insert(watch.host);
  }
  for (const auto& [trouble, hosts] : hosts_by_trouble) {
    std::vector<std::string> names;
    for (const std::size_t host : hosts) names.push_back(run.inventory.hosts[host].name);
    const bool is_on_all = hosts.size() == run.inventory.hosts.size();
    not_checked.push_back({"some Xid errors", (is_on_all ? "" : "on " + join_some(names, most_named) + ", ") +
                                                  printable(trouble)});
  }
}

}  // namespace shakedown::judge
