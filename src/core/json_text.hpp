#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace shakedown {

using Json = nlohmann::json;

// Strict JSON on one line: NaN and infinity become null, and bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value);
// A JSON string literal, for writers that stream their output.
std::string json_string(std::string_view text);
// Throws UsageError naming `source` for bad syntax, or nesting deeper than 64.
Json parse_json(std::string_view text, std::string_view source);

// A JSON object kept as text, which takes a tenth of the memory of a parsed one. A run may hold millions.
// Copies share the text.
class JsonText {
 public:
  JsonText() = default;
  JsonText(const Json& object);  // NOLINT(google-explicit-constructor)
  // `text` must already be a strict JSON object.
  static JsonText from_text(std::string_view text);

  Json parse() const;
  std::string_view text() const { return text_ ? text_.get() : "{}"; }
  bool empty() const { return !text_; }

 private:
  std::shared_ptr<const char[]> text_;  // Half the size of a string, and one allocation.
};

}  // namespace shakedown
