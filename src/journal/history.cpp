#include "journal/history.hpp"

#include <algorithm>
#include <ranges>

#include "core/text.hpp"
#include "model/lost_hosts.hpp"

namespace shakedown::journal {

bool is_same_host_name(const std::string& one, const std::string& other) {
  const std::string left = lower_case(one) + '.';
  const std::string right = lower_case(other) + '.';
  return left.starts_with(right) || right.starts_with(left);
}

std::optional<std::size_t> find_host(const Inventory& inventory, const std::string& name) {
  const std::vector<Host>& hosts = inventory.hosts;
  auto found = std::ranges::find(hosts, name, &Host::name);
  if (found == hosts.end()) {
    found = std::ranges::find_if(hosts, [&](const Host& host) {
      return host.slurm_node == name || is_same_host_name(host.name, name);
    });
  }
  if (found == hosts.end()) return std::nullopt;
  return static_cast<std::size_t>(found - hosts.begin());
}

bool History::is_lost(const std::string& host) const {
  if (const auto index = find_host(run.inventory, host); index && is_planned)
    return shakedown::is_lost(run, *index);
  return std::ranges::any_of(losses, [&](const Loss& loss) { return is_same_host_name(loss.host, host); });
}

void History::add_loss(Loss loss) {
  losses.push_back(std::move(loss));
  if (is_planned) note_losses();
}

void History::add_interruption(Finding note) {
  interruptions_.push_back(run.notes.size());
  run.notes.push_back(std::move(note));
}

void History::become_ready(int passes) {
  for (const std::size_t note : std::views::reverse(interruptions_))
    run.notes.erase(run.notes.begin() + static_cast<std::ptrdiff_t>(note));
  interruptions_.clear();
  is_planned = true;
  retest_passes = passes;
  note_losses();
}

void History::note_losses() {
  for (; noted_losses_ < losses.size(); ++noted_losses_) {
    const Loss& loss = losses[noted_losses_];
    const std::size_t host = find_host(run.inventory, loss.host).value_or(run.inventory.hosts.size());
    if (host == run.inventory.hosts.size()) run.inventory.hosts.push_back({.name = loss.host});
    run.lost_hosts.push_back(host);
    run.notes.push_back({.severity = Severity::fail,
                         .kind = loss.kind,
                         .host = host,
                         .message = loss.message,
                         .fix = loss.fix});
  }
}

}  // namespace shakedown::journal
