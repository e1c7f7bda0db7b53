#include "judge/expectations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/order_names.hpp"
#include "judge/repeated_keys.hpp"

namespace shakedown::judge {
namespace {

constexpr int expectations_version = 1;

// Reads an object's keys one by one, and then refuses any that nobody asked for: a misspelt floor must not
// quietly fall back to a default.
class Reader {
 public:
  Reader(const Json& object, std::string where) : object_{object}, where_{std::move(where)} {
    if (!object.is_object()) throw UsageError{where_ + " is not a JSON object", "see docs/order.md"};
  }

  const Json* find(const char* key) {
    known_.emplace_back(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  std::optional<double> number(const char* key, double least, double most) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number() || *value < least || *value > most)
      refuse(key, fmt::format("a number from {} to {}", least, most));
    return value->get<double>();
  }

  std::optional<int> whole(const char* key, int least, int most) {
    const auto value = number(key, least, most);
    if (value && *value != std::floor(*value)) refuse(key, "a whole number");
    return value ? std::optional{static_cast<int>(*value)} : std::nullopt;
  }

  std::string text(const char* key) {
    const Json* value = find(key);
    if (value != nullptr && !value->is_string()) refuse(key, "a string");
    return value != nullptr ? value->get<std::string>() : "";
  }

  bool flag(const char* key) {
    const Json* value = find(key);
    if (value != nullptr && !value->is_boolean()) refuse(key, "true or false, without quotes");
    return value != nullptr && value->get<bool>();
  }

  // One string, or a list of them.
  std::vector<std::string> texts(const char* key) {
    const Json* value = find(key);
    if (value == nullptr) return {};
    constexpr const char* wanted = "a string in quotes, or a list of them, and none that is empty";
    if (value->empty() || value->is_object()) refuse(key, wanted);
    std::vector<std::string> items;
    for (const Json& item : *value) {
      if (item.is_string()) items.emplace_back(trim(item.get_ref<const std::string&>()));
      if (!item.is_string() || items.back().empty()) refuse(key, wanted);
    }
    return items;
  }

  [[noreturn]] void refuse(const char* key, const std::string& wanted) const {
    throw UsageError{fmt::format("in {}, \"{}\" is wrong", where_, key), "give " + wanted};
  }

  void finish() const {
    for (const auto& item : object_.items()) {
      if (std::find(known_.begin(), known_.end(), item.key()) != known_.end()) continue;
      throw UsageError{fmt::format("{} has the unknown key \"{}\"", where_, printable(item.key())),
                       "use " + join(known_) + "; see docs/order.md"};
    }
  }

 private:
  const Json& object_;
  std::string where_;
  std::vector<std::string> known_;
};

Floor parse_floor(const Json& json, const std::string& where) {
  Reader reader{json, where};
  Floor floor{.match = reader.text("match"),
              .source = reader.text("source"),
              .min_rated = reader.number("min_rated", 0, 1e15).value_or(0),
              .gpu_model = reader.text("gpu_model"),
              .needs_nvls = reader.flag("needs_nvls"),
              .keeps_rating = reader.flag("keeps_rating")};
  const auto least = reader.number("min", 0, 1e15);
  const std::string size = reader.text("min_size");
  reader.finish();
  if (floor.match.empty()) reader.refuse("match", "a pattern such as \"copy/cpu_to_gpu/dma/local\"");
  if (!least) reader.refuse("min", "the lowest value that passes, in the test's unit");
  floor.min = *least;
  if (!size.empty()) floor.min_size = parse_size(size);
  return floor;
}

Limits parse_limits(const Json& json, const std::string& where) {
  Reader reader{json, where};
  Limits limits;
  const auto share = [&](const char* key, double& limit) {
    limit = reader.number(key, 0, 1).value_or(limit);
  };
  const auto count = [&](const char* key) { return reader.number(key, 0, 1e15); };
  share("link_warn", limits.link_warn);
  share("link_fail", limits.link_fail);
  limits.link_limits_are_stated =
      !json.value("link_warn", Json{}).is_null() || !json.value("link_fail", Json{}).is_null();
  share("compute_warn", limits.compute_warn);
  share("compute_fail", limits.compute_fail);
  share("advisory_warn", limits.advisory_warn);
  share("rated_warn", limits.rated_warn);
  share("rated_fail", limits.rated_fail);
  share("sm_rated_warn", limits.sm_rated_warn);
  share("sm_rated_fail", limits.sm_rated_fail);
  limits.pcie_replays = count("pcie_replays");
  limits.pcie_correctable_errors = count("pcie_correctable_errors");
  share("nvlink_bit_error_rate", limits.nvlink_bit_error_rate);
  limits.nvlink_errors = count("nvlink_errors");
  limits.port_errors = count("port_errors");
  limits.remapped_rows = count("remapped_rows").value_or(limits.remapped_rows);
  reader.finish();
  return limits;
}

XidGrades parse_grades(Reader& reader, const char* key) {
  const Json* stated = reader.find(key);
  if (stated == nullptr) return {};
  constexpr const char* wanted = R"("fail", "warn" or "ignore" for each number, as in {"63": "fail"})";
  if (!stated->is_object()) reader.refuse(key, wanted);
  XidGrades grades;
  for (const auto& item : stated->items()) {
    const Json& grade = item.value();
    int number = 0;
    std::from_chars(item.key().data(), item.key().data() + item.key().size(), number);
    const bool is_known = grade == "fail" || grade == "warn" || grade == "ignore" || grade.is_null();
    if (number <= 0 || std::to_string(number) != item.key() || !is_known) reader.refuse(key, wanted);
    if (grade == "ignore") grades[number] = std::nullopt;
    if (grade == "fail" || grade == "warn")
      grades[number] = grade == "fail" ? Severity::fail : Severity::warn;
  }
  return grades;
}

// Empty unless the key holds a string.
std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// Merged files have one name between them, so each floor must take its own file's along.
void credit_floors(Json& file, const std::string& name) {
  if (name.empty() || !file.contains("floors")) return;
  for (Json& floor : file["floors"]) {
    if (text_at(floor, "source").empty()) floor["source"] = name;
  }
}

}  // namespace

Expectations parse_expectations(const JsonText& json, const std::string& source) {
  const Json object = json.parse();
  Reader reader{object, source};
  if (reader.whole("version", 1, 1000) > expectations_version)
    throw UsageError{source + " is of a newer version", "use a newer Shakedown"};
  const bool is_merged = !reader.text("extends").empty();
  // Release b08f70d's `baseline` counted storage and front-end ports too. Only its comment tells its files
  // apart.
  const bool is_first_baseline = reader.text("comment").ends_with("Add \"hosts\" to require a count.");
  Expectations expected{.name = reader.text("name"),
                        .hosts = reader.whole("hosts", 1, 1'000'000),
                        .gpus_per_host = reader.whole("gpus_per_host", 0, 1024),
                        .nics_per_host = reader.whole("nics_per_host", 0, 1024),
                        .counts_every_port = is_first_baseline,
                        .gpu_model = reader.text("gpu_model"),
                        .pcie_generation = reader.whole("pcie_generation", 1, 6),
                        .pcie_width = reader.whole("pcie_width", 1, 32),
                        .nvlinks = reader.whole("nvlinks", 0, 72),
                        .nic_gbit_per_s = reader.number("nic_gbit_per_s", 1, 1e5),
                        .host_names = expand_host_lists(reader.texts("host_names"), source),
                        .drivers = reader.texts("driver"),
                        .vbioses = reader.texts("vbios"),
                        .nic_firmwares = reader.texts("nic_firmware"),
                        .gpu_memory_gib = reader.number("gpu_memory_gib", 1, 10'000),
                        .host_memory_gib = reader.number("host_memory_gib", 2, 100'000),
                        .cores_per_host = reader.whole("cores_per_host", 1, 10'000),
                        .warnings = reader.texts("warnings")};
  if (const Json* floors = reader.find("floors")) {
    if (!floors->is_array()) reader.refuse("floors", "a list");
    for (const Json& stated : *floors) {
      Floor floor = parse_floor(stated, fmt::format("floor {} of {}", expected.floors.size() + 1, source));
      // After a merge, the name may be that of another file than the floor's.
      if (floor.source.empty() && !is_merged) floor.source = expected.name;
      expected.floors.push_back(std::move(floor));
    }
  }
  expected.xid_grades = parse_grades(reader, "xids");
  expected.sxid_grades = parse_grades(reader, "sxids");
  if (const Json* limits = reader.find("limits"))
    expected.limits = parse_limits(*limits, "\"limits\" of " + source);
  reader.finish();
  return expected;
}

JsonText read_expectations(std::string_view text, const std::string& source) {
  Json file = parse_json(text, source);
  if (!file.is_object()) throw UsageError{source + " is not a JSON object", "see docs/order.md"};
  std::vector<std::string> warnings = parse_expectations(file, source).warnings;
  for (const std::string& key : find_repeated_keys(text)) {
    warnings.push_back(
        fmt::format("{} repeats the key \"{}\", and only its last value counts", source, printable(key)));
  }
  if (!warnings.empty()) file["warnings"] = warnings;
  return file;
}

JsonText extend_expectations(const JsonText& base, const JsonText& overrides) {
  Json merged = base.parse();
  Json patch = overrides.parse();
  const bool has_own_name = text_at(merged, "extends").empty() && !text_at(merged, "name").empty();
  credit_floors(merged, has_own_name ? text_at(merged, "name") : text_at(patch, "extends"));
  credit_floors(patch, text_at(patch, "name"));
  for (const char* list : {"floors", "warnings"}) {
    if (merged.contains(list) && merged[list].is_array() && patch.contains(list) && patch[list].is_array())
      patch[list].insert(patch[list].begin(), merged[list].begin(), merged[list].end());
  }
  merged.merge_patch(patch);
  return merged;
}

}  // namespace shakedown::judge
