#include "judge/order_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <set>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t longest_host_name = 255;
constexpr std::size_t longest_range = 21;

std::set<std::string> words_of(std::string_view text) {
  std::string spaced = lower_case(text);
  std::replace_if(
      spaced.begin(), spaced.end(),
      [](unsigned char letter) { return std::ispunct(letter) != 0 || std::isspace(letter) != 0; }, ' ');
  std::set<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.emplace(word);
  }
  return words;
}

class HostListReader {
 public:
  explicit HostListReader(const std::string& source) : source_{source} {}

  void read(std::string_view list) {
    list_ = list;
    std::size_t start = 0;
    bool in_brackets = false;
    for (std::size_t at = 0; at < list.size(); ++at) {
      in_brackets = list[at] == '[' || (in_brackets && list[at] != ']');
      if (list[at] != ',' || in_brackets) continue;
      expand("", trim(list.substr(start, at - start)));
      start = at + 1;
    }
    expand("", trim(list.substr(start)));
  }

  std::vector<std::string> take_names() { return std::move(names_); }

 private:
  void expand(const std::string& start, std::string_view rest) {
    const std::size_t open = rest.find('[');
    const std::string name = start + std::string{rest.substr(0, open)};
    if (name.size() > longest_host_name) refuse_list();
    if (open == std::string_view::npos) return add(name);
    const std::size_t close = rest.find(']', open);
    if (close == std::string_view::npos) refuse_list();
    for (const std::string_view range : split(rest.substr(open + 1, close - open - 1), ',')) {
      const auto ends = split(range, '-');
      const auto first = to_number<std::uint32_t>(ends.front());
      const auto last = to_number<std::uint32_t>(ends.back());
      if (range.size() > longest_range || ends.size() > 2 || !first || !last || *first > *last) refuse_list();
      for (std::uint64_t number = *first; number <= *last; ++number)
        expand(fmt::format("{}{:0{}}", name, number, ends.front().size()), rest.substr(close + 1));
    }
  }

  void add(const std::string& name) {
    const auto is_out_of_place = [](unsigned char letter) { return letter <= ' ' || letter == ']'; };
    if (name.empty() || std::any_of(name.begin(), name.end(), is_out_of_place)) refuse_list();
    if (names_.size() == most_host_names)
      refuse(fmt::format("more than {} names", most_host_names), "check its ranges");
    // It would stand where another host's name was meant.
    if (!seen_.insert(lower_case(name)).second) refuse(printable(name) + " twice", "name each host once");
    names_.push_back(name);
  }

  [[noreturn]] void refuse_list() const {
    refuse(fmt::format("\"{}\", which is no list of hosts", printable(list_.substr(0, 80))),
           "write names as \"node1\" or \"node[01-64,70]\"");
  }
  [[noreturn]] void refuse(const std::string& what, const std::string& fix) const {
    throw UsageError{fmt::format("in {}, \"host_names\" has {}", source_, what), fix};
  }

  const std::string& source_;
  std::string_view list_;
  std::vector<std::string> names_;
  std::set<std::string> seen_;
};

// Takes out of `names` one that is `name` with a part of its domain left out or added.
bool take_other_spelling(std::set<std::string>& names, const std::string& name) {
  for (std::size_t dot = name.rfind('.'); dot != std::string::npos && dot > 0;
       dot = name.rfind('.', dot - 1)) {
    if (names.erase(name.substr(0, dot)) > 0) return true;
  }
  const auto longer = names.lower_bound(name + '.');
  if (longer == names.end() || !longer->starts_with(name + '.')) return false;
  names.erase(longer);
  return true;
}

}  // namespace

bool is_ordered_model(std::string_view ordered, std::string_view model) {
  const std::set<std::string> wanted = words_of(ordered);
  const std::set<std::string> found = words_of(model);
  return !wanted.empty() && std::includes(found.begin(), found.end(), wanted.begin(), wanted.end());
}

bool is_allowed_version(const std::vector<std::string>& allowed, std::string_view version) {
  const std::string found = lower_case(version) + '.';
  return std::any_of(allowed.begin(), allowed.end(),
                     [&](const std::string& one) { return found.starts_with(lower_case(one) + '.'); });
}

std::vector<std::string> expand_host_lists(const std::vector<std::string>& lists, const std::string& source) {
  HostListReader reader{source};
  for (const std::string& list : lists) reader.read(list);
  return reader.take_names();
}

RollCall call_roll(const std::vector<std::string>& ordered, const std::vector<std::string>& present) {
  std::set<std::string> open;
  for (const std::string& name : ordered) open.insert(lower_case(name));
  // Exact names go first, so that a looser match cannot take another host's place.
  std::vector<std::size_t> inexact;
  for (std::size_t host = 0; host < present.size(); ++host) {
    if (open.erase(lower_case(present[host])) == 0) inexact.push_back(host);
  }
  RollCall roll;
  for (const std::size_t host : inexact) {
    if (!take_other_spelling(open, lower_case(present[host]))) roll.unexpected.push_back(host);
  }
  for (const std::string& name : ordered) {
    if (open.contains(lower_case(name))) roll.missing.push_back(name);
  }
  return roll;
}

}  // namespace shakedown::judge
