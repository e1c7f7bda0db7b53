#include "cli/expectation_files.hpp"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "judge/expectations.hpp"
#include "judge/platforms.hpp"

namespace shakedown::cli {
namespace {

namespace fs = std::filesystem;

constexpr Bytes largest_file = MiB;
constexpr int longest_chain = 8;

JsonText load(const std::string& name, const fs::path& folder, int depth) {
  const auto& platforms = judge::platform_files();
  const std::string source = printable(name);
  if (depth == longest_chain)
    throw UsageError{source + " extends itself, or too long a chain of files", "check \"extends\""};
  const fs::path path = folder / name;
  std::error_code ignored;
  // A file whose name is a platform's in another case is still that file.
  if (!platforms.contains(name) && platforms.contains(lower_case(name)) &&
      !fs::is_regular_file(path, ignored))
    return load(lower_case(name), folder, depth);
  if (!platforms.contains(name) && !fs::exists(path, ignored)) {
    throw UsageError{fmt::format("'{}' is neither a platform nor a file", source),
                     "name a file, or one of " + join(platform_names())};
  }
  const Json json = judge::read_expectations(
                        platforms.contains(name) ? platforms.at(name) : read_file(path, largest_file), source)
                        .parse();
  if (!json.contains("extends") || json["extends"].is_null()) return json;
  return judge::extend_expectations(load(json["extends"], path.parent_path(), depth + 1), json);
}

}  // namespace

std::vector<std::string> platform_names() {
  std::vector<std::string> names;
  names.reserve(judge::platform_files().size());
  for (const auto& [name, text] : judge::platform_files()) names.push_back(name);
  return names;
}

JsonText load_expectations(const std::string& name) {
  if (name.empty()) return {};
  JsonText expectations = load(name, {}, 0);
  for (const std::string& warning : judge::parse_expectations(expectations, printable(name)).warnings)
    std::cerr << "shakedown: warning: " << printable(warning) << '\n';
  return expectations;
}

}  // namespace shakedown::cli
