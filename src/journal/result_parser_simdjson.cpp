#include <simdjson.h>

#include "journal/result_events.hpp"

namespace shakedown::journal {
namespace {

namespace json = simdjson::ondemand;

// simdjson checks only the values that are asked for, so this visits every one.
class SimdjsonParser : public ResultParser {
  std::optional<ResultRecord> parse_result(const std::string& line) override try {
    padded_.reserve(line.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(line);
    details_ = {};
    document_ = parser_.iterate(padded_.data(), padded_.size(), padded_.capacity());
    ResultEvents events;
    if (!visit_object(document_.get_object(), events)) return std::nullopt;
    const bool is_at_the_end = document_.current_location().error() == simdjson::OUT_OF_BOUNDS;
    return is_at_the_end ? finish(events, details_) : std::nullopt;
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }

  bool visit_object(json::object object, ResultEvents& events) {
    if (!events.enter_object()) return false;
    for (json::field field : object) {
      if (!events.key(field.unescaped_key())) return false;
      const char* start = field.value().raw_json_token().data();
      if (!visit(field.value(), events)) return false;
      if (events.is_at_details()) details_ = {start, document_.current_location().value()};
    }
    events.leave_object();
    return true;
  }

  bool visit_array(json::array array, ResultEvents& events) {
    if (!events.enter_array()) return false;
    for (json::value item : array) {
      if (!visit(item, events)) return false;
    }
    return events.end_array();
  }

  static bool visit_number(json::number number, ResultEvents& events) {
    if (number.is_double()) return events.number_float(number.get_double());
    if (number.is_uint64()) return events.number_unsigned(number.get_uint64());
    const std::int64_t whole = number.get_int64();
    return whole < 0 ? events.number_integer(whole)
                     : events.number_unsigned(static_cast<std::uint64_t>(whole));
  }

  bool visit(json::value& value, ResultEvents& events) {
    switch (value.type().value()) {
      case json::json_type::object:
        return visit_object(value.get_object(), events);
      case json::json_type::array:
        return visit_array(value.get_array(), events);
      case json::json_type::number:
        return visit_number(value.get_number(), events);
      case json::json_type::string:
        return events.string(value.get_string());
      case json::json_type::boolean:
        return events.boolean(value.get_bool());
      default:
        return static_cast<bool>(value.is_null()) && events.null();
    }
  }

  json::parser parser_;
  json::document document_;
  std::string padded_;
  std::string_view details_;
};

}  // namespace

std::unique_ptr<ResultParser> fastest_result_parser() { return std::make_unique<SimdjsonParser>(); }

}  // namespace shakedown::journal
