#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "journal/result_parser.hpp"
#include "model/names.hpp"

namespace shakedown::journal {

// Fills in a result from a JSON parser's events. Each returns false to give the line up.
class ResultEvents {
 public:
  bool is_complete() const { return has(Field::status) && has(Field::task); }
  // Whether the next value, or the last, is the whole of `details`.
  bool is_at_details() const { return depth_ == 1 && field_ == Field::details; }

  bool key(std::string_view name) {
    if (depth_ > 1) return true;
    const auto found = std::find(field_names.begin(), field_names.end(), name);
    field_ = static_cast<Field>(found - field_names.begin());
    if (found == field_names.end() || has(field_)) return false;
    seen_ |= 1U << static_cast<unsigned>(field_);
    return true;
  }

  bool enter_object() {
    ++depth_;
    return depth_ == 1 || (field_ == Field::details && depth_ <= deepest_nesting);
  }
  void leave_object() { --depth_; }

  bool enter_array() {
    const bool is_detail = in_details();
    ++depth_;
    count_ = 0;
    if (is_detail) return depth_ <= deepest_nesting;
    return depth_ == 2 && (field_ == Field::samples_s || field_ == Field::role_values);
  }
  bool end_array() {
    if (--depth_ > 1) return true;
    (field_ == Field::samples_s ? record.result.samples_s : record.result.role_values)
        .assign(numbers_.data(), numbers_.data() + count_);
    return true;
  }

  bool number_float(double number) { return take(number); }
  bool number_integer(std::int64_t number) { return take(static_cast<double>(number)); }
  bool number_unsigned(std::uint64_t number) {
    if (field_ != Field::task) return take(static_cast<double>(number));
    record.task = number;
    return true;
  }

  bool string(std::string_view text) {
    if (field_ == Field::status) {
      constexpr auto names = names_of(Status{});
      const auto found = std::find(names.begin(), names.end(), text);
      record.result.status = static_cast<Status>(found - names.begin());
      return found != names.end();
    }
    if (field_ == Field::reason) record.result.reason = text;
    return in_details() || field_ == Field::type || field_ == Field::name || field_ == Field::reason;
  }

  bool boolean(bool value) {
    if (field_ != Field::reduced) return in_details();
    record.result.reduced = value;
    return true;
  }

  bool null() const { return in_details(); }

  ResultRecord record;

 private:
  static constexpr int deepest_nesting = 8;
  enum class Field { type, details, name, reason, reduced, role_values, samples_s, status, task, value };
  static constexpr std::array<std::string_view, 10> field_names{
      "type", "details", "name", "reason", "reduced", "role_values", "samples_s", "status", "task", "value"};

  bool has(Field field) const { return (seen_ & (1U << static_cast<unsigned>(field))) != 0; }
  bool in_details() const { return depth_ > 1 && field_ == Field::details; }

  bool take(double number) {
    if (in_details()) return true;
    if (depth_ == 2) {
      if (count_ == numbers_.size()) return false;
      return std::isfinite(numbers_[count_++] = static_cast<float>(number));
    }
    record.result.value = number;
    return field_ == Field::value;
  }

  int depth_ = 0;
  Field field_ = Field::type;
  unsigned seen_ = 0;
  std::array<float, 256> numbers_;  // Gathered here first, so that each vector has no spare room.
  std::size_t count_ = 0;
};

}  // namespace shakedown::journal
