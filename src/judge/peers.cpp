#include "judge/peers.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "core/statistics.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t fewest_peers = 3;
// Results within this share of each other agree.
constexpr double agreement = 0.03;
// However noisy the peers are, a shortfall beyond this counts.
constexpr double widest_limit = 0.20;

// Of the median, as a share of it.
double standard_error(const std::vector<float>& samples) {
  if (samples.size() < 3) return 0;
  const std::vector<double> values{samples.begin(), samples.end()};
  const double middle = median(values);
  return middle > 0
             ? 1.2533 * robust_deviation(values) / std::sqrt(static_cast<double>(values.size())) / middle
             : 0;
}

class Peers {
 public:
  Peers(const Run& run, std::vector<std::size_t> tasks) : run_{run}, tasks_{std::move(tasks)} {
    std::vector<std::pair<double, std::size_t>> sorted;
    sorted.reserve(tasks_.size());
    for (const std::size_t task : tasks_) sorted.emplace_back(speed_of(run, task), task);
    std::ranges::sort(sorted);
    speeds_.resize(sorted.size());
    for (std::size_t at = 0; at < sorted.size(); ++at) std::tie(speeds_[at], tasks_[at]) = sorted[at];
  }

  double fastest() const { return speeds_.back(); }
  double lower_median() const { return speeds_[(speeds_.size() - 1) / 2]; }
  bool are_enough() const {
    return tasks_.size() >= fewest_peers && count_parts(tasks_, fewest_peers) >= fewest_peers;
  }

  // One bad host in four is in half of all pairs, so start from the upper median and leave the slow out.
  double typical() const {
    return middle_of(first_from(speeds_[speeds_.size() / 2] * (1 - agreement)), speeds_.size());
  }

  // How precisely this kind is measured. One noisy result does not move it, so its noise excuses nothing.
  double typical_error() const {
    constexpr std::size_t most_sampled = 15;
    std::vector<double> errors;
    for (std::size_t at = 0; at < tasks_.size(); at += tasks_.size() / most_sampled + 1)
      errors.push_back(standard_error(run_.results[tasks_[at]].samples_s));
    std::ranges::sort(errors);
    return errors[(errors.size() - 1) / 2];
  }

  // The highest level above `least` on which enough parts agree. It shows that a slow majority is slow.
  std::optional<double> top_level(double least, double share_of_parts) const {
    for (std::size_t end = speeds_.size(); end > 0 && speeds_[end - 1] > least;) {
      const double level = settle(speeds_[end - 1]);
      const std::size_t first = first_from(level * (1 - agreement));
      const std::span agreeing{tasks_.data() + first, first_from(level * (1 + agreement)) - first};
      // Of three hosts, the two good ones have only one result together.
      if (level > least && (agreeing.size() >= 2 || tasks_.size() == fewest_peers)) {
        const auto parts = static_cast<double>(count_parts(agreeing));
        if (parts >= 2 && parts > share_of_parts * static_cast<double>(count_parts(tasks_))) return level;
      }
      end = std::min(end - 1, first);
    }
    return std::nullopt;
  }

 private:
  std::size_t first_from(double speed) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(speeds_, speed) - speeds_.begin());
  }
  double middle_of(std::size_t first, std::size_t end) const {
    return quantile(std::span{speeds_}.subspan(first, end - first), 0.5);
  }

  // Moves to the middle of the results that agree, so that the tail of a level is not taken for a level.
  double settle(double level) const {
    constexpr int most_moves = 20;
    for (int move = 0; move < most_moves; ++move)
      level = middle_of(first_from(level * (1 - agreement)), first_from(level * (1 + agreement)));
    return level;
  }

  std::size_t count_parts(std::span<const std::size_t> tasks, std::size_t enough = SIZE_MAX) const {
    std::set<Component> parts;
    for (std::size_t at = 0; at < tasks.size() && parts.size() < enough; ++at) {
      const std::vector<Component> ends = route_of(run_.inventory, run_.tasks[tasks[at]]).ends;
      parts.insert(ends.front());
      if (ends.size() == 2 && ends[0].kind == ends[1].kind) parts.insert(ends[1]);
    }
    return parts.size();
  }

  const Run& run_;
  std::vector<std::size_t> tasks_;  // Slowest first.
  std::vector<double> speeds_;
};

}  // namespace

double speed_of(const Run& run, std::size_t task) {
  const double value = run.results[task].value;
  return run.tasks[task].test->lower_is_better ? 1 / std::max(value, 1e-300) : value;
}

std::optional<Reference> find_reference(const Run& run, std::vector<std::size_t> tasks, Spread spread,
                                        PeerLimits limits) {
  if (tasks.size() < 2) return std::nullopt;
  const Peers peers{run, std::move(tasks)};
  if (!(peers.fastest() > 0)) return std::nullopt;
  // Two cannot outvote each other, but a wide gap between them is worth a look.
  if (!peers.are_enough()) {
    const Spread coarse = limits.fail ? Spread::advisory : Spread::erratic;
    return Reference{peers.fastest(), {std::max(limits.warn, peer_limits(coarse).warn)}, 0, true};
  }
  const double noise = std::min(4 * peers.typical_error(), widest_limit);
  limits.warn = std::max(limits.warn, noise);
  // Where healthy parts can be much faster than the rest, the faster ones show nothing.
  if (!limits.fail)
    return peers.lower_median() > 0 ? std::optional{Reference{peers.lower_median(), limits}} : std::nullopt;
  limits.fail = std::max(*limits.fail, noise);
  const double typical = peers.typical();
  constexpr double clear_gap = 0.02;
  const double least = typical / std::max(1 - *limits.fail - clear_gap, 0.01);
  const double speed = peers.top_level(least, spread == Spread::steady ? 0.01 : 0.2).value_or(typical);
  return speed > 0 ? std::optional{Reference{speed, limits, noise}} : std::nullopt;
}

}  // namespace shakedown::judge
