#include "journal/records.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "model/serialize.hpp"

namespace shakedown::journal {
namespace {

bool is_plain(const Result& result) {
  const auto is_finite = [](double number) { return std::isfinite(number); };
  return result.status == Status::measured && !result.fault && !result.reduced && !result.is_checkpoint &&
         result.reason.empty() && result.suspects.empty() && is_finite(result.value) &&
         std::ranges::all_of(result.samples_s, is_finite) &&
         std::ranges::all_of(result.role_values, is_finite);
}

// The same record without a JSON tree, which for a million results would take most of a sign-off's time.
void add_plain_record(std::string& out, std::size_t task, const Test& test, const Result& result) {
  const auto to = std::back_inserter(out);
  fmt::format_to(to, FMT_COMPILE(R"({{"type":"result","task":{},"name":{},"status":"measured","value":{})"),
                 task, json_string(test.name), result.value);
  for (const auto& [key, numbers] :
       {std::pair{"samples_s", &result.samples_s}, {"role_values", &result.role_values}}) {
    if (numbers->empty()) continue;
    fmt::format_to(to, FMT_COMPILE(R"(,"{}":[)"), key);
    for (const float number : *numbers) fmt::format_to(to, FMT_COMPILE("{},"), number);
    out.back() = ']';
  }
  if (!result.details.empty()) out.append(R"(,"details":)").append(result.details.text());
  out += '}';
}

}  // namespace

// The type comes first, so that people and scripts can tell records apart by their start.
std::string record_of(std::string_view type, const Json& body) {
  const std::string text = dump(body);
  return fmt::format(R"({{"type":"{}"{}{})", type, body.empty() ? "" : ",", std::string_view{text}.substr(1));
}

std::string result_record(std::size_t task, const Test& test, const Result& result, Seconds at) {
  Json body = encode(result);
  body["task"] = task;
  body["name"] = test.name;
  if (result.is_checkpoint) body.update({{"checkpoint", true}, {"at_s", at.count()}});
  return record_of("result", body);
}

void add_result_record(std::string& out, std::size_t task, const Test& test, const Result& result) {
  if (is_plain(result)) {
    add_plain_record(out, task, test, result);
  } else {
    out += result_record(task, test, result, Seconds{0});
  }
}

}  // namespace shakedown::journal
