#include "report/repeat.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "model/is_soak.hpp"
#include "model/origins.hpp"

namespace shakedown::report {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t most_listed_hosts = 8;

// The options that change what a test does, or what it is held to.
constexpr std::array<std::string_view, 11> kept_with_value{
    "--profile", "--size",   "--bars",      "--duration",    "--deadline",          "--expect",
    "--gpus",    "--fabric", "--test-flip", "--test-nvlink", "--test-ranks-per-gpu"};
constexpr std::array<std::string_view, 2> kept_flags{"--host-only", "--in-service"};

// Undoes shell_word, by which a run stored its command.
Words words_of(std::string_view command) {
  Words words{""};
  bool is_quoted = false;
  for (std::size_t at = 0; at < command.size(); ++at) {
    if (command[at] == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && command[at] == ' ') {
      words.emplace_back();
    } else {
      if (!is_quoted && command[at] == '\\' && at + 1 < command.size()) ++at;
      words.back() += command[at];
    }
  }
  return words;
}

// A flag with its value, if it has one.
using Settings = std::vector<std::pair<std::string, std::string>>;

Settings kept_settings(std::string_view command) {
  const Words words = words_of(command);
  Settings settings;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::size_t equals = words[at].find('=');
    const std::string flag = words[at].substr(0, equals);
    if (std::ranges::count(kept_flags, flag) > 0) settings.emplace_back(flag, "");
    if (std::ranges::count(kept_with_value, flag) == 0) continue;
    if (equals != std::string::npos) {
      settings.emplace_back(flag, words[at].substr(equals + 1));
    } else if (++at < words.size()) {
      settings.emplace_back(flag, words[at]);
    }
  }
  return settings;
}

Settings settings_of(const Run& run, std::size_t task) {
  const Origin* origin = origin_of(run, task);
  Settings settings = kept_settings(origin != nullptr ? origin->command : run.info.command);
  // A sign-off, or `report --expect`, may hold the results to another order than they ran with.
  std::string order = run.info.judged_again_by;
  for (const auto& [flag, value] : kept_settings(run.info.command)) {
    if (flag == "--expect" && order.empty()) order = value;
  }
  if (order.empty()) return settings;
  std::erase_if(settings, [](const auto& setting) { return setting.first == "--expect"; });
  settings.emplace_back("--expect", order);
  return settings;
}

// It matches the same test on the host's other parts too. With no peers, a part that is a little slow passes.
std::string filter_for(std::string_view name) {
  const auto is_digit = [](char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; };
  std::string filter = "^";
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto follows = [&](const char* part) { return filter.ends_with(part); };
    if (is_digit(name[at]) && std::ranges::any_of(std::array{"gpu", "numa", "nic", "rail"}, follows)) {
      while (at + 1 < name.size() && is_digit(name[at + 1])) ++at;
      filter += "[0-9]+";
      continue;
    }
    if (std::string_view{".[\\()*+?{|^$"}.find(name[at]) != std::string_view::npos) filter += '\\';
    filter += name[at];
  }
  return filter + '$';
}

// A collective over some of the hosts is one over all of them, once they run by themselves.
std::string name_by_themselves(const Task& task) {
  std::string name = task.test->name;
  const std::string scope = "_over_" + std::to_string(task.hosts.size()) + "_hosts";
  if (const std::size_t at = name.find(scope); at != std::string::npos)
    name.replace(at, scope.size(), "_over_all_hosts");
  return name;
}

}  // namespace

std::optional<Repeat> repeat_of(const Run& run, const Finding& finding) {
  if (run.info.source == Source::imported || finding.results.empty() || finding.kind == Kind::errors ||
      finding.kind == Kind::missing || finding.kind == Kind::setup)
    return std::nullopt;
  const std::size_t quoted = finding.results.front();
  const Task& seen = run.tasks[quoted];
  // A retest may be a test that no plan has, such as a collective on two of a host's GPUs.
  const Task& first = run.tasks[seen.retest_of.value_or(quoted)];
  const Task& task = first.test->name == seen.test->name ? seen : first;
  const Test& test = *task.test;

  // What lies between hosts shows only beside the rest, and so does the load of a soak on the network.
  const bool takes_all = finding.component || task.hosts.size() > most_listed_hosts ||
                         (is_soak(test) && !test.nics.empty()) || test.suite == "uplinks";
  Words hosts;
  for (std::size_t at = 0; !takes_all && at < task.hosts.size(); ++at)
    hosts.push_back(run.inventory.hosts[task.hosts[at]].name);

  Words words = takes_all           ? Words{"shakedown-mpirun", "--hostfile", "HOSTS"}
                : hosts.size() == 1 ? Words{"shakedown", "run"}
                                    : Words{"shakedown-mpirun", "--host", join(hosts, ",")};
  words.insert(words.end(), {"--suite", test.suite});
  if (!is_soak(test))
    words.insert(words.end(), {"--filter", filter_for(takes_all ? test.name : name_by_themselves(task))});
  for (const auto& [flag, value] : settings_of(run, quoted)) {
    if (flag == "--fabric" && !takes_all) continue;
    words.push_back(flag);
    if (!value.empty()) words.push_back(value);
    if (flag == "--expect") words.emplace_back("--partial");
  }
  for (std::string& word : words) word = shell_word(word);
  return Repeat{takes_all ? "all hosts" : join(hosts, hosts.size() == 2 ? " and " : ", "), join(words, " ")};
}

}  // namespace shakedown::report
