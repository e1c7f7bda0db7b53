#include "run/xid_log.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>

#include "core/text.hpp"
#include "model/xid_lines.hpp"

namespace shakedown::run {
namespace {

// A flood of other messages must not keep the rank from its heartbeat.
constexpr int most_reads_at_once = 2000;

}  // namespace

XidLog::XidLog(int descriptor) : descriptor_{descriptor} { lseek(descriptor_, 0, SEEK_END); }

XidLog::~XidLog() { close(descriptor_); }

std::vector<Xid> XidLog::read_new() {
  // The kernel gives one record for each read, and refuses a buffer that is too small for it.
  std::array<char, 8192> record;
  for (int reads = 0; reads < most_reads_at_once; ++reads) {
    const ssize_t count = read(descriptor_, record.data(), record.size());
    if (count > 0) {
      unfinished_.append(record.data(), static_cast<std::size_t>(count));
    } else if (count < 0 && errno == EPIPE) {
      has_lost_lines_ = true;
    } else {
      break;
    }
  }
  const std::size_t whole = unfinished_.rfind('\n') + 1;
  std::vector<Xid> xids;
  // "4,1234,56789,-;message". Lines that start with a space hold a record's labels.
  for (const std::string_view line : split(std::string_view{unfinished_}.substr(0, whole), '\n')) {
    if (line.starts_with(' ')) continue;
    if (auto xid = read_xid_line(line.substr(line.find(';') + 1))) xids.push_back(std::move(*xid));
  }
  unfinished_.erase(0, whole);
  return xids;
}

bool XidRepeats::is_news(const Xid& xid, Seconds now) {
  Last& last = last_[{xid.pci, xid.number}];
  const bool is_fatal = is_called_fatal(xid).value_or(false);
  const bool says_more = (!xid.text.empty() && !last.had_text) || (is_fatal && !last.was_fatal);
  if (now < last.quiet_until && !says_more) return false;
  last = {now + last.pause, 2 * last.pause, last.had_text || !xid.text.empty(), last.was_fatal || is_fatal};
  return true;
}

}  // namespace shakedown::run
