#include "core/json_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

constexpr int deepest_nesting = 64;

bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      if (letter == '\\') ++at;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '[' || letter == '{') {
      if (++depth > deepest_nesting) return true;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string json_string(std::string_view text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return fmt::format("\"{}\"", text);
  return dump(Json(text));
}

Json parse_json(std::string_view text, std::string_view source) {
  if (nests_too_deep(text)) {
    throw UsageError{fmt::format("{} nests deeper than {} levels", source, deepest_nesting),
                     "check that it is the right file"};
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw UsageError{
        fmt::format("{} is not valid JSON: {}", source, printable(cause.substr(cause.find(' ') + 1, 200))),
        "correct the file at that place"};
  }
}

JsonText::JsonText(const Json& object) : JsonText{from_text(object.empty() ? "" : dump(object))} {}

JsonText JsonText::from_text(std::string_view text) {
  JsonText json;
  if (text.empty() || text == "{}") return json;
#if __cpp_lib_shared_ptr_arrays >= 201707L
  const auto letters = std::make_shared<char[]>(text.size() + 1);
#else  // g++ 11, which then takes a second allocation.
  const std::shared_ptr<char[]> letters = std::make_unique<char[]>(text.size() + 1);
#endif
  text.copy(letters.get(), text.size());
  json.text_ = letters;
  return json;
}

Json JsonText::parse() const { return Json::parse(text()); }

}  // namespace shakedown
