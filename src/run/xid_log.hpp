#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "model/run.hpp"

namespace shakedown::run {

// The Xids that the kernel logs from now on. Reading never waits, and does not touch the GPU driver.
class XidLog {
 public:
  // Takes the descriptor over. It is of /dev/kmsg, or of a file in that format.
  explicit XidLog(int descriptor);
  XidLog(const XidLog&) = delete;
  XidLog& operator=(const XidLog&) = delete;
  ~XidLog();

  // Those since the last call.
  std::vector<Xid> read_new();
  // Whether the kernel overwrote lines before they were read.
  bool has_lost_lines() const { return has_lost_lines_; }

 private:
  int descriptor_;
  std::string unfinished_;
  bool has_lost_lines_ = false;
};

// The log and NVML both report most Xids, and a sick GPU repeats one for hours. This lets the first through,
// and then one more after each pause, which doubles.
class XidRepeats {
 public:
  bool is_news(const Xid& xid, Seconds now);

 private:
  struct Last {
    Seconds quiet_until{0};
    Seconds pause{1};
    bool had_text = false;
    bool was_fatal = false;
  };
  std::map<std::tuple<std::string, int>, Last> last_;
};

}  // namespace shakedown::run
