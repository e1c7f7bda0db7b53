#include "journal/result_parser.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "journal/result_events.hpp"

namespace shakedown::journal {
namespace {

// The library gives no positions, but it reads no further than a brace before it reports it.
struct SaxEvents : ResultEvents {
  std::string_view line;
  std::streambuf* unread = nullptr;
  std::string_view details;

  std::string_view read_so_far() const {
    return line.substr(0, line.size() - static_cast<std::size_t>(unread->in_avail()));
  }

  bool start_object(std::size_t /*size*/) {
    if (is_at_details()) details = line.substr(read_so_far().size() - 1);
    return enter_object();
  }
  bool end_object() {
    leave_object();
    if (is_at_details()) details = {details.begin(), read_so_far().end()};
    return true;
  }
  bool start_array(std::size_t /*size*/) { return enter_array(); }
  bool number_float(double number, const std::string& /*text*/) { return ResultEvents::number_float(number); }
  static bool binary(const Json::binary_t& /*bytes*/) { return false; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                          const Json::exception& /*error*/) {
    return false;
  }
};

class NlohmannParser : public ResultParser {
  std::optional<ResultRecord> parse_result(const std::string& line) override {
    input_.str(line);
    SaxEvents events;
    events.line = line;
    events.unread = input_.rdbuf();
    if (!Json::sax_parse(input_, &events)) return std::nullopt;
    return finish(events, events.details);
  }

  std::istringstream input_;
};

}  // namespace

std::optional<ResultRecord> ResultParser::parse(const std::string& line) {
  return line.starts_with(R"({"type":"result",)") ? parse_result(line) : std::nullopt;
}

std::optional<ResultRecord> ResultParser::finish(ResultEvents& events, std::string_view details) {
  if (!events.is_complete()) return std::nullopt;
  events.record.result.details = share(details);
  return std::move(events.record);
}

JsonText ResultParser::share(std::string_view details) {
  if (details.empty()) return {};
  JsonText& recent = recent_details_[std::hash<std::string_view>{}(details) % recent_details_.size()];
  if (recent.text() == details) return recent;
  // The reports search this text, so it must be spelled as `dump` spells it.
  const bool is_plain =
      std::ranges::none_of(details, [](unsigned char letter) { return letter <= ' ' || letter == '\\'; });
  return recent = is_plain ? JsonText::from_text(details) : JsonText{Json::parse(details)};
}

std::unique_ptr<ResultParser> nlohmann_result_parser() { return std::make_unique<NlohmannParser>(); }

#if !SHAKEDOWN_HAS_SIMDJSON
std::unique_ptr<ResultParser> fastest_result_parser() { return nlohmann_result_parser(); }
#endif

}  // namespace shakedown::journal
