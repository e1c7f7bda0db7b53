#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "model/inventory.hpp"

namespace shakedown::report {

inline constexpr const char* another_host = "another host";

// Takes the names, serials, UUIDs and GUIDs of all hosts but one out of a text, and every IP address.
class Redactor {
 public:
  Redactor(const Inventory& inventory, std::size_t kept_host);

  std::string operator()(std::string_view text) const;

 private:
  void add(const Host& host, bool is_kept);
  // The longest known word at `at`, or null.
  const std::pair<const std::string, std::string>* word_at(std::string_view text, std::size_t at) const;

  std::map<std::string, std::string, std::less<>> replacements_;
  std::set<std::size_t, std::greater<>> lengths_;
};

}  // namespace shakedown::report
