#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "judge/signoff/reach.hpp"

namespace shakedown::judge {

// Tests between hosts that put the same load on a host, whatever the number of its partners.
struct Load {
  std::string suite;
  std::string name;  // Empty for a collective, whose name tells the number of its hosts.
  std::string params;
  std::map<std::string, std::string> environment;
  std::vector<int> gpus;
  Bytes bytes = 0;
  Tolerance tolerance = Tolerance::unjudged;

  auto operator<=>(const Load&) const = default;
};
Load load_of(const Test& test);
// As one of the task's hosts bears it. Between trays that is its own GPU's part, whichever the partner.
Load load_on(const Task& task, std::size_t host);

// The first of a host's changed slots that the task's data went through.
std::optional<Component> changed_part_in(const Inventory& inventory, const Task& task, const HostThen& host);

// A run, with its hosts as the delivery knows them.
struct PlacedRun {
  Run& run;  // Sifting takes the samples and details of its results.
  const std::vector<HostThen>& hosts;
  const Reach& reach;
};

// What the later runs have measured, for asking whether an earlier result is still the last word.
class LaterResults {
 public:
  // The run's Reach must outlive this. A run that was cut short adds nothing, since it never came to its
  // retests or to the counters at its end.
  void add(const PlacedRun& later);

  // Whether the same test has run again on the same hosts, at least as thoroughly. With `in_full`, only a run
  // that repeats all of this one's work counts.
  bool replaces(const PlacedRun& earlier, std::size_t task, bool in_full);
  // Whether one host of a task between hosts has borne the same load since, with the parts that it has now.
  bool has_retested(const PlacedRun& earlier, std::size_t task, std::size_t host);

 private:
  static constexpr std::uint32_t nobody = UINT32_MAX;       // The peer of a test inside a host.
  static constexpr std::uint32_t anybody = UINT32_MAX - 1;  // Any partners.

  struct Entry {
    std::tuple<std::uint32_t, std::uint32_t, std::uint32_t> key;  // A name or a load; a host; its peer.
    Status status;
    bool is_conclusive;
    const Test* test;
    const Reach* run;
  };
  struct Numbers {
    std::shared_ptr<const Test> test;  // Held, so that no other test gets its address.
    std::uint32_t name;
    std::uint32_t load;
  };

  const Numbers& numbers_of(const Task& task);
  std::uint32_t number_of_load_on(const Task& task, std::size_t host);
  decltype(Entry::key) key_of(const Task& task, const std::vector<std::uint32_t>& ids);
  static bool stands_in(const Entry& later, const PlacedRun& earlier, std::size_t task);

  std::vector<Entry> entries_;                                                              // Sorted by key.
  std::multimap<std::uint32_t, std::pair<Entry, std::vector<std::uint32_t>>> collectives_;  // By name.
  std::unordered_map<const Test*, Numbers> numbers_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> names_;
  std::map<Load, std::uint32_t> loads_;
};

}  // namespace shakedown::judge
