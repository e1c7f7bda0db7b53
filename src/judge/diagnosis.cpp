#include "judge/diagnosis.hpp"

#include <array>
#include <tuple>

namespace shakedown::judge {
namespace {

using Shape = Ends::Shape;

// Causes come before what they slow down.
constexpr std::array order{Resource::hbm,       Resource::compute, Resource::host_memory, Resource::pcie,
                           Resource::peer_link, Resource::nic,     Resource::network,     Resource::none};

struct Open {
  Symptom symptom;
  Ends ends;
  bool explained = false;
};

// One part's tests of one resource.
struct Tally {
  std::vector<Open*> slow;
  std::set<Suspect> slow_partners;
  std::set<Suspect> fast_partners;
  std::size_t fast = 0;
  bool leads = false;  // It is the first part of a slow test.

  double share() const { return static_cast<double>(slow.size()) / static_cast<double>(slow.size() + fast); }
};

class Diagnoser {
 public:
  Diagnoser(const Run& run, const Standards& standards, const Cases& known)
      : run_{run}, standards_{standards} {
    for (std::size_t index = 0; index < known.size(); ++index) {
      const Finding& finding = known[index].finding;
      if (!finding.host || known[index].explains.empty()) continue;
      causes_[*finding.host].push_back({finding.part, known[index].explains, diagnoses_.size()});
      diagnoses_.push_back({.culprits = {{*finding.host, finding.part}}, .cause = index});
    }
    for (std::size_t task = 0; task < run.tasks.size(); ++task) {
      if (run.tasks[task].retest_of) continue;
      if (auto shortfall = standards.assess(task))
        open_.push_back({{task, std::move(*shortfall)}, ends_of(run, run.tasks[task])});
    }
  }

  std::vector<Diagnosis> finish() {
    for (const Shape shape : {Shape::single, Shape::pair, Shape::crowd}) {
      for (const Resource resource : order) examine(shape, resource);
    }
    std::erase_if(diagnoses_, [](const Diagnosis& diagnosis) { return diagnosis.symptoms.empty(); });
    std::map<std::size_t, Diagnosis*> diagnosis_of;
    for (Diagnosis& diagnosis : diagnoses_) {
      const auto weight = [&](const Symptom& symptom) {
        const Task& task = run_.tasks[symptom.task];
        const bool is_direct = diagnosis.cause
                                   ? task.hosts.size() == 1 && !task.test->elastic
                                   : task.test->resource == diagnosis.resource && !task.test->elastic;
        return std::tuple{symptom.shortfall.severity, is_direct, symptom.shortfall.share};
      };
      std::stable_sort(
          diagnosis.symptoms.begin(), diagnosis.symptoms.end(),
          [&](const Symptom& left, const Symptom& right) { return weight(left) > weight(right); });
      for (const Symptom& symptom : diagnosis.symptoms) diagnosis_of[symptom.task] = &diagnosis;
    }
    for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
      const auto& original = run_.tasks[task].retest_of;
      if (original && diagnosis_of.contains(*original)) diagnosis_of[*original]->retests.push_back(task);
    }
    return std::move(diagnoses_);
  }

 private:
  struct Cause {
    std::string part;
    std::set<Resource> explains;
    std::size_t diagnosis;
  };

  const Test& test_of(const Open& open) const { return *run_.tasks[open.symptom.task].test; }

  bool involves(const Open& open, const Suspect& end, const std::string& part) const {
    const Test& test = test_of(open);
    if (part.empty() || part == end.part) return true;
    if (end.part.empty())
      return test.parts.empty() || !part.starts_with("gpu") ||
             std::count(test.parts.begin(), test.parts.end(), part) > 0;
    // A rail goes through the GPU as well as its NIC.
    return end.part.starts_with("nic") && test.gpus.size() == 1 && part == gpu_part(test.gpus.front());
  }

  void give(Open& open, std::size_t diagnosis) {
    open.explained = true;
    diagnoses_[diagnosis].symptoms.push_back(open.symptom);
  }

  void explain_by_known_cause(Open& open) {
    for (const Suspect& end : open.ends.parts) {
      for (const Cause& cause : causes_[end.host]) {
        if (open.explained || !cause.explains.contains(test_of(open).resource) ||
            !involves(open, end, cause.part))
          continue;
        // A part that is a little slow does not account for a failure that other parts share in.
        const Diagnosis& diagnosis = diagnoses_[cause.diagnosis];
        const bool is_mild =
            !diagnosis.cause &&
            std::none_of(diagnosis.symptoms.begin(), diagnosis.symptoms.end(),
                         [](const Symptom& symptom) { return symptom.shortfall.severity == Severity::fail; });
        if (!is_mild || open.symptom.shortfall.severity == Severity::warn || cause.part == end.part)
          give(open, cause.diagnosis);
      }
    }
  }

  std::size_t start(std::vector<Suspect> culprits, Resource resource) {
    if (culprits.size() == 1)
      causes_[culprits.front().host].push_back(
          {culprits.front().part, downstream_of(resource), diagnoses_.size()});
    diagnoses_.push_back({.culprits = std::move(culprits), .resource = resource});
    return diagnoses_.size() - 1;
  }

  // Only tests of the kinds that were slow count: a fast latency says nothing about bandwidth.
  std::map<Suspect, Tally> tally(const std::vector<Open*>& slow, Resource resource) const {
    std::map<Suspect, Tally> tallies;
    std::map<std::size_t, std::set<std::pair<std::string_view, Bytes>>> slow_kinds;
    const auto kind_of = [](const Test& test) {
      return std::pair<std::string_view, Bytes>{test.suite, test.bytes};
    };
    for (Open* open : slow) {
      for (const Suspect& part : open->ends.parts) {
        Tally& own = tallies[part];
        own.slow.push_back(open);
        own.slow_partners.insert(
            open->ends.parts[part == open->ends.parts.front() ? open->ends.parts.size() - 1 : 0]);
        own.leads |= part == open->ends.parts.front();
        slow_kinds[part.host].insert(kind_of(test_of(*open)));
      }
    }
    for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
      const Task& task = run_.tasks[index];
      const auto is_of_interest = [&](std::size_t host) {
        return slow_kinds.contains(host) && slow_kinds[host].contains(kind_of(*task.test));
      };
      if (task.test->resource != resource || task.hosts.size() > 2 ||
          std::none_of(task.hosts.begin(), task.hosts.end(), is_of_interest) || !is_comparable(run_, index))
        continue;
      const bool is_slow = standards_.assess(index).has_value();
      const Ends ends = ends_of(run_, task);
      for (const Suspect& part : ends.parts) {
        const auto own = tallies.find(part);
        if (own == tallies.end()) continue;
        const Suspect& partner = ends.parts[part == ends.parts.front() ? ends.parts.size() - 1 : 0];
        if (!is_slow) ++own->second.fast, own->second.fast_partners.insert(partner);
        // A retest with a good partner can turn a doubt into a verdict on one end.
        if (is_slow && task.retest_of) own->second.slow_partners.insert(partner);
      }
    }
    return tallies;
  }

  // A pair's end is to blame when it is slow with two partners or more, and with at least half of those
  // that are not bad themselves.
  bool is_to_blame(const Suspect& part, const Tally& own, Shape shape,
                   const std::set<Suspect>& blamed) const {
    if (shape == Shape::single) return own.leads || (own.share() > 0.9 && own.slow_partners.size() > 1);
    const auto slow = static_cast<std::size_t>(
        std::count_if(own.slow_partners.begin(), own.slow_partners.end(),
                      [&](const Suspect& partner) { return !blamed.contains(partner); }));
    const auto only_fast = static_cast<std::size_t>(
        std::count_if(own.fast_partners.begin(), own.fast_partners.end(),
                      [&](const Suspect& partner) { return !own.slow_partners.contains(partner); }));
    // With no fast test at all, as in a fleet under its floor, nothing speaks for it.
    if (own.fast == 0) return own.slow_partners.size() >= 2 && !blamed.contains(part);
    return slow >= 2 && slow > only_fast;
  }

  void examine(Shape shape, Resource resource) {
    std::vector<Open*> slow;
    for (Open& open : open_) {
      if (open.ends.shape != shape || test_of(open).resource != resource) continue;
      explain_by_known_cause(open);
      if (!open.explained) slow.push_back(&open);
    }
    if (slow.empty()) return;
    std::map<Suspect, Tally> tallies =
        shape == Shape::crowd ? std::map<Suspect, Tally>{} : tally(slow, resource);
    std::vector<std::pair<const Suspect, Tally>*> suspects;
    suspects.reserve(tallies.size());
    for (auto& entry : tallies) suspects.push_back(&entry);
    const auto weight = [](const Tally& own) {
      return std::tuple{own.share() > 0.9, own.share() > 0.9 && own.leads, own.share()};
    };
    std::stable_sort(suspects.begin(), suspects.end(), [&](const auto* left, const auto* right) {
      return weight(left->second) > weight(right->second);
    });

    std::set<Suspect> blamed;
    for (const auto* suspect : suspects) {
      const auto& [part, own] = *suspect;
      const bool has_open =
          std::any_of(own.slow.begin(), own.slow.end(), [](const Open* open) { return !open->explained; });
      if ((shape == Shape::single && !has_open) || !is_to_blame(part, own, shape, blamed)) continue;
      blamed.insert(part);
      const std::size_t diagnosis = start({part}, resource);
      for (Open* open : own.slow) {
        if (!open->explained || (shape == Shape::pair && !has_open)) give(*open, diagnosis);
      }
    }
    group_the_rest(slow, tallies, resource);
  }

  void group_the_rest(const std::vector<Open*>& slow, std::map<Suspect, Tally>& tallies, Resource resource) {
    std::map<std::vector<Suspect>, std::size_t> by_ends;
    for (Open* open : slow) {
      if (open->explained) continue;
      std::vector<Suspect> ends = open->ends.parts;
      std::sort(ends.begin(), ends.end());
      if (!by_ends.contains(ends)) by_ends[ends] = start(ends, resource);
      give(*open, by_ends[ends]);
      diagnoses_[by_ends[ends]].ends_are_cleared =
          ends.size() == 2 && std::all_of(ends.begin(), ends.end(), [&](const Suspect& end) {
            const auto& partners = tallies[end].fast_partners;
            return std::any_of(partners.begin(), partners.end(), [&](const Suspect& partner) {
              return partner != ends[0] && partner != ends[1];
            });
          });
    }
  }

  const Run& run_;
  const Standards& standards_;
  std::vector<Open> open_;
  std::map<std::size_t, std::vector<Cause>> causes_;  // By host.
  std::vector<Diagnosis> diagnoses_;
};

}  // namespace

std::vector<Diagnosis> diagnose(const Run& run, const Standards& standards, const Cases& known) {
  return Diagnoser{run, standards, known}.finish();
}

}  // namespace shakedown::judge
