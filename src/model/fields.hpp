#pragma once

#include <array>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "model/names.hpp"
#include "model/serialize.hpp"

// JSON for a struct, from a function `fields(Type& value, auto visit)` beside it that names each member once
// for both directions. A type whose `fields` is in another file goes through encode() and decode().
#define FIELD(name) visit(#name, value.name)

namespace shakedown {

struct AnyVisitor {
  void operator()(const char* /*key*/, auto& /*member*/) const {}
};

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
constexpr bool is_plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || is_a<T, std::map>;

// The double with a float's shortest digits, which would otherwise be written with seventeen.
inline double shortest(float value) {
  std::array<char, 32> digits{};
  double wide = 0;
  std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, wide);
  return wide;
}

template <typename T>
static Json write_fields(const T& value) {
  if constexpr (std::is_same_v<T, float>) {
    return shortest(value);
  } else if constexpr (is_plain<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, JsonText>) {
    return value.empty() ? Json{} : value.parse();
  } else if constexpr (is_a<T, std::optional>) {
    return value ? write_fields(*value) : Json{};
  } else if constexpr (is_a<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(write_fields(item));
    return array;
  } else if constexpr (!requires(T & own) { fields(own, AnyVisitor{}); }) {
    return encode(value);
  } else {
    Json object = Json::object();
    fields(const_cast<T&>(value), [&](const char* key, const auto& member) {
      Json written = write_fields(member);
      const bool blank =
          written.empty() || (written.is_string() && written.get_ref<const std::string&>().empty());
      if (!blank) object[key] = std::move(written);
    });
    return object;
  }
}

template <typename T>
static void read_fields(const Json& json, T& value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    // The library would cast any number, and a cast out of range is undefined.
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<std::uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
    if (!fits) throw std::out_of_range{"a whole number is wrong or too large"};
    json.get_to(value);
  } else if constexpr (is_plain<T>) {
    json.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    value = from_name<T>(json.get_ref<const std::string&>());
  } else if constexpr (std::is_same_v<T, Seconds>) {
    value = Seconds{json.get<double>()};
  } else if constexpr (std::is_same_v<T, JsonText>) {
    if (json.is_object()) value = json;
  } else if constexpr (is_a<T, std::optional>) {
    read_fields(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    value.reserve(json.size());
    for (const Json& item : json) read_fields(item, value.emplace_back());
  } else if constexpr (!requires { fields(value, AnyVisitor{}); }) {
    value = decode<T>(json);
  } else {
    fields(value, [&](const char* key, auto& member) {
      const auto found = json.find(key);
      if (found != json.end() && !found->is_null()) read_fields(*found, member);
    });
  }
}

}  // namespace shakedown
