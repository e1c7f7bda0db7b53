#include "journal/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

constexpr std::string_view line_start = R"({"type":"checkpoint",)";
constexpr std::string_view details_key = R"(,"details":)";

// The top of a result's details repeats one member's, and which one changes. Its number stands in for the
// repeated series.
Json folded(Json details) {
  if (!details.contains("series") || !details.contains("members") || !details["members"].is_array())
    return details;
  const Json& members = details["members"];
  for (std::size_t at = 0; at < members.size(); ++at) {
    if (!members[at].contains("series") || members[at]["series"] != details["series"]) continue;
    details["series"] = at;
    break;
  }
  return details;
}

Json unfolded(Json details) {
  if (details.contains("series") && details["series"].is_number())
    details["series"] = Json(details.at("members").at(decode<std::size_t>(details["series"])).at("series"));
  return details;
}

Json changes(const Json& earlier, const Json& later);

// By index: the changes to an object, or a list that replaces everything from there on.
Json list_changes(const Json& earlier, const Json& later) {
  Json found = Json::object();
  std::size_t at = 0;
  for (; at < earlier.size() && at < later.size(); ++at) {
    if (earlier[at] == later[at]) continue;
    if (!earlier[at].is_object() || !later[at].is_object()) break;
    found[std::to_string(at)] = changes(earlier[at], later[at]);
  }
  if (at < earlier.size() || at < later.size())
    found[std::to_string(at)] = Json::array_t(later.begin() + static_cast<std::ptrdiff_t>(at), later.end());
  return found;
}

// Null removes a key.
Json changes(const Json& earlier, const Json& later) {
  if (earlier.is_array() && later.is_array()) return list_changes(earlier, later);
  if (!earlier.is_object() || !later.is_object()) return later;
  Json found = Json::object();
  for (const auto& item : earlier.items()) {
    if (!later.contains(item.key())) found[item.key()] = nullptr;
  }
  for (const auto& item : later.items()) {
    const auto before = earlier.find(item.key());
    if (before == earlier.end()) {
      found[item.key()] = item.value();
    } else if (*before != item.value()) {
      found[item.key()] = changes(*before, item.value());
    }
  }
  return found;
}

void apply_changes(const Json& change, Json& value) {
  if (!change.is_object() || !value.is_structured()) {
    value = change;
    return;
  }
  for (const auto& item : change.items()) {
    if (value.is_object() && item.value().is_null()) {
      value.erase(item.key());
    } else if (value.is_object()) {
      apply_changes(item.value(), value[item.key()]);
    } else if (const std::size_t at = std::stoul(item.key()); !item.value().is_array()) {
      apply_changes(item.value(), value.at(at));
    } else {
      if (at > value.size()) throw std::out_of_range{"an earlier checkpoint is missing"};
      value.erase(value.begin() + static_cast<std::ptrdiff_t>(at), value.end());
      value.insert(value.end(), item.value().begin(), item.value().end());
    }
  }
}

// All but the reason and the details.
Json outcome_of(Result result) {
  result.reason.clear();
  result.details = {};
  return encode(result);
}

}  // namespace

std::optional<std::string> change_record(std::size_t task, const Result& earlier, const Result& later,
                                         Seconds at) {
  if (!earlier.is_checkpoint || !later.is_checkpoint || outcome_of(earlier) != outcome_of(later))
    return std::nullopt;
  const Json wanted = later.details.parse();
  Json details = folded(earlier.details.parse());
  const Json change = changes(details, folded(wanted));
  // A few changes have no spelling, such as a key's new value of null.
  try {
    apply_changes(change, details);
    if (unfolded(std::move(details)) != wanted) return std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return fmt::format(R"({}"task":{},"at_s":{:.3f}{}{}{}}})", line_start, task, at.count(),
                     later.reason == earlier.reason ? "" : R"(,"reason":)" + json_string(later.reason),
                     details_key, dump(change));
}

bool PendingChanges::add_line(History& history, const std::string& line, std::size_t number) {
  if (!line.starts_with(line_start) || !line.ends_with("}}")) return false;
  const Json head = Json::parse(line.substr(0, line.find(details_key)) + '}', nullptr, false);
  if (!head.contains("task") || !head.contains("at_s")) return false;
  history.elapsed = Seconds{head["at_s"].get<double>()};
  add(history.run, head, line, number);
  return true;
}

void PendingChanges::add(const Run& run, const Json& record, std::string line, std::size_t number) {
  const auto task = decode<std::size_t>(record.at("task"));
  if (!run.results.at(task).is_checkpoint) throw std::out_of_range{"the first checkpoint is missing"};
  lines_[task].push_back({number, std::move(line)});
}

std::vector<std::size_t> PendingChanges::apply_to(Run& run) {
  std::vector<std::size_t> damaged;
  for (const auto& [task, lines] : std::exchange(lines_, {})) {
    Result& result = run.results[task];
    Json details = result.details.parse();
    // Each change builds on the one before, so a damaged line ends them. What came before it stands.
    for (const Line& line : lines) {
      try {
        const Json record = parse_json(line.text, "a checkpoint");
        Json next = folded(details);
        apply_changes(record.at("details").get_ref<const Json::object_t&>(), next);
        details = unfolded(std::move(next));
        result.reason = record.value("reason", result.reason);
      } catch (const std::exception&) {
        damaged.push_back(line.number);
        break;
      }
    }
    result.details = details;
  }
  return damaged;
}

}  // namespace shakedown::journal
