#include "journal/result_scanner.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "model/names.hpp"

namespace shakedown::journal {
namespace {

constexpr int deepest_details = 8;

// Each function takes its token from the front of the text, or returns false. The grammar is JSON's without
// white space, escapes or non-ASCII text other than the signs of units.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_{text} {}

  std::string_view rest() const { return rest_; }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool take_string(std::string_view& text) {
    if (!take("\"")) return false;
    const char* first = rest_.data();
    do {
      take_while(
          [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; });
    } while (take("°") || take("µ"));
    text = {first, rest_.data()};
    return take("\"");
  }

  template <typename Number>
  bool take_number(Number& number) {
    const char* first = rest_.data();
    if (!take_decimal()) return false;
    if (take("e") && !((take("-") || take("+")) && take_digits())) return false;
    const auto [end, error] = std::from_chars(first, rest_.data(), number);
    return error == std::errc{} && end == rest_.data();
  }

  bool take_samples(std::vector<float>& samples) {
    const std::string_view list = rest_.substr(0, rest_.find(']'));
    samples.reserve(static_cast<std::size_t>(std::ranges::count(list, ',')) + 1);
    return take_items("]", [&] {
      double sample = 0;
      return take_number(sample) && std::isfinite(samples.emplace_back(static_cast<float>(sample)));
    });
  }

  bool skip_value(int depth) {
    std::string_view text;
    if (depth > deepest_details) return false;
    if (take("{"))
      return take_items("}", [&] { return take_string(text) && take(":") && skip_value(depth + 1); });
    if (take("[")) return take_items("]", [&] { return skip_value(depth + 1); });
    if (rest_.starts_with('"')) return take_string(text);
    return take("true") || take("false") || take("null") || skip_number();
  }

 private:
  std::string_view take_while(auto is_wanted) {
    const std::string_view taken{rest_.begin(), std::ranges::find_if_not(rest_, is_wanted)};
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take_decimal() {
    take("-");
    return (take("0") || take_digits()) && (!take(".") || take_digits());
  }

  // Only an exponent or hundreds of digits can overflow, so most numbers need no converting.
  bool skip_number() {
    constexpr std::size_t surely_finite = 32;
    const std::string_view start = rest_;
    if (take_decimal() && !rest_.starts_with('e') && start.size() - rest_.size() < surely_finite) return true;
    rest_ = start;
    double number = 0;
    return take_number(number);
  }

  bool take_digits() {
    return !take_while([](char letter) { return letter >= '0' && letter <= '9'; }).empty();
  }

  template <typename TakeItem>
  bool take_items(std::string_view closing, TakeItem take_item) {
    if (take(closing)) return true;
    while (take_item()) {
      if (!take(",")) return take(closing);
    }
    return false;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<std::pair<std::size_t, Result>> scan_result(std::string_view line) {
  Scanner scanner{line};
  if (!scanner.take(R"({"type":"result")")) return std::nullopt;
  Result result;
  std::string_view name;
  std::string_view reason;
  std::string_view status;
  std::size_t task = 0;
  if (scanner.take(R"(,"details":)")) {
    const std::string_view start = scanner.rest();
    if (!start.starts_with('{') || !scanner.skip_value(0)) return std::nullopt;
    result.details = JsonText::from_text(start.substr(0, start.size() - scanner.rest().size()));
  }
  const bool is_ordinary = scanner.take(R"(,"name":)") && scanner.take_string(name) &&
                           (!scanner.take(R"(,"reason":)") || scanner.take_string(reason)) &&
                           scanner.take(R"(,"reduced":false)") &&
                           (!scanner.take(R"(,"samples_s":[)") || scanner.take_samples(result.samples_s)) &&
                           scanner.take(R"(,"status":)") && scanner.take_string(status) &&
                           scanner.take(R"(,"task":)") && scanner.take_number(task) &&
                           scanner.take(R"(,"value":)") && scanner.take_number(result.value) &&
                           scanner.rest() == "}";
  constexpr auto statuses = names_of(Status{});
  const auto known = std::find(statuses.begin(), statuses.end(), status);
  if (!is_ordinary || known == statuses.end()) return std::nullopt;
  result.status = static_cast<Status>(known - statuses.begin());
  result.reason = reason;
  return std::pair{task, std::move(result)};
}

}  // namespace shakedown::journal
