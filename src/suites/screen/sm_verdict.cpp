#include "suites/screen/sm_verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "core/text.hpp"

namespace shakedown::screen {
namespace {

constexpr std::size_t most_groups_named = 4;

// A block that was moved did only part of its work on each SM.
std::set<int> reached_by(std::span<const SmRecord> records) {
  std::set<int> sms;
  for (const SmRecord& record : records) {
    if (record.last_sm >= 0 && record.first_sm == record.last_sm) sms.insert(record.last_sm);
  }
  return sms;
}

// With the number of records that gave it.
std::pair<std::uint64_t, std::size_t> commonest(std::span<const SmRecord> records, std::size_t unit) {
  std::map<std::uint64_t, std::size_t> votes;
  for (const SmRecord& record : records) ++votes[record.digests[unit]];
  if (votes.empty()) return {};
  return *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
}

void add_differing(std::span<const SmRecord> records, std::size_t unit, std::uint64_t right,
                   std::set<int>& sms) {
  for (const SmRecord& record : records) {
    if (record.digests[unit] != right) sms.insert({record.first_sm, record.last_sm});
  }
}

std::string name_sms(const std::set<int>& sms) {
  return (sms.size() == 1 ? "SM " : "SMs ") + format_ranges({sms.begin(), sms.end()});
}

}  // namespace

SmVerdict judge_sms(std::span<const SmRecord> exact, const Digests& on_host,
                    std::span<const SmRecord> at_length) {
  SmVerdict verdict;
  std::ranges::set_intersection(reached_by(exact), reached_by(at_length),
                                std::back_inserter(verdict.reached));

  std::map<std::set<int>, std::vector<std::string>> units_by_sms;
  std::vector<std::string> disputed;
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    const auto [digest, votes] = commonest(at_length, unit);
    verdict.digests[unit] = digest;
    const bool is_absent = static_cast<Unit>(unit) == Unit::tensor_fp8 && digest == 0;
    std::set<int> wrong;
    add_differing(exact, unit, is_absent ? 0 : on_host[unit], wrong);
    if (2 * votes > at_length.size()) {
      add_differing(at_length, unit, digest, wrong);
    } else if (wrong.empty()) {
      disputed.emplace_back(unit_names[unit]);
    }
    if (!wrong.empty()) units_by_sms[wrong].emplace_back(unit_names[unit]);
  }

  std::vector<std::string> sentences;
  for (const auto& [sms, units] : units_by_sms) {
    if (sentences.size() == most_groups_named) {
      sentences.emplace_back("and others are wrong too");
      break;
    }
    sentences.push_back(fmt::format("{} {} wrong results in {}", name_sms(sms),
                                    sms.size() == 1 ? "gives" : "give", join(units)));
  }
  if (!disputed.empty())
    sentences.push_back(fmt::format("the SMs disagree in {}, with no majority", join(disputed)));
  verdict.wrong = join(sentences, "; ");
  return verdict;
}

}  // namespace shakedown::screen
