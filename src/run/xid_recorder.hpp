#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "journal/writer.hpp"
#include "run/actions.hpp"

namespace shakedown::run {

// Rank 0's end of the watch for Xids: it ties each to the task that was running, and journals it.
class XidRecorder {
 public:
  explicit XidRecorder(journal::Journal& journal) : journal_{journal} {}

  // Gives this launch's ranks. What was heard before this is journalled now.
  void place(const std::vector<Rank>& ranks);
  // Call with every order that goes to one rank, and with everything that is heard.
  void see_order(int rank, const Order& order);
  void hear(const Heard& heard);

 private:
  struct Use {
    std::size_t task = 0;
    Seconds since{0};
    std::optional<std::size_t> before;
  };

  void record(std::size_t host, Xid xid);
  std::optional<std::size_t> task_for(const Xid& xid) const;

  journal::Journal& journal_;
  std::vector<std::size_t> host_of_rank_;
  std::vector<Heard> early_;
  std::map<std::pair<std::size_t, int>, Use> uses_;  // By host and GPU.
  std::map<std::size_t, std::size_t> last_on_host_;
};

}  // namespace shakedown::run
