#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "import/log.hpp"
#include "import/words.hpp"

namespace shakedown::logs {

// The list of ranks that opens a run of nccl-tests. People often shorten a long one before they share it.
class NcclRanks {
 public:
  // "#  Rank  0 Group  0 Pid 154 on node1 device  0 [0000:52:00] NVIDIA H100"
  static bool is_rank(std::string_view text, const Words& words);
  // "..."
  static bool is_ellipsis(const Words& words);

  void read(std::string_view text, const Words& words);
  void read_ellipsis() { may_go_on_ = true; }
  void add(const NcclRanks& others);

  // The highest rank plus one; 0 if none is listed.
  std::size_t count() const { return numbers_.empty() ? 0 : *numbers_.rbegin() + 1; }
  // Counts the hosts that a shortened list leaves out, if the rest shows how ranks were dealt to hosts.
  std::size_t host_count() const;
  std::size_t group_count() const { return std::max<std::size_t>(groups_.size(), 1); }
  std::size_t most_in_one_process() const;

  bool is_shortened() const { return may_go_on_ || numbers_.size() < count(); }
  // The list ends in an ellipsis, so there may be more ranks than count() says.
  bool may_go_on() const { return may_go_on_; }
  bool repeats_a_rank() const { return numbers_.size() < ranks_.size(); }

  // These hold only what is listed.
  const std::set<std::string>& hosts() const { return hosts_; }
  const std::vector<LoggedGpu>& gpus() const { return gpus_; }

 private:
  struct Rank {
    std::size_t number = 0;
    std::string process;
    std::optional<std::size_t> device;
  };

  std::vector<Rank> ranks_;
  std::vector<LoggedGpu> gpus_;  // One for each of ranks_.
  std::set<std::size_t> numbers_;
  std::set<std::string> hosts_;
  std::set<std::string> groups_;
  std::map<std::pair<std::string, std::string>, int> gpus_at_address_;
  bool may_go_on_ = false;
};

}  // namespace shakedown::logs
