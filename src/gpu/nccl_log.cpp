#include "gpu/nccl_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <thread>

#include "core/text.hpp"

namespace shakedown::gpu {
namespace {

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace

// Never destroyed, since NCCL's threads may log until the process ends.
NcclLog& NcclLog::of_this_process() {
  static auto* const log = new NcclLog;
  return *log;
}

NcclLog::NcclLog() {
  std::array<int, 2> ends{};
  if (std::getenv("NCCL_DEBUG_FILE") != nullptr || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  pipe_ = ends[0];
  const std::string level = lower_case(variable("NCCL_DEBUG", ""));
  const bool is_verbose = level == "info" || level == "abort" || level == "trace";
  // INIT has the connections, and TUNING the algorithms. A list that starts with ^ names what to leave out.
  const std::string topics = is_verbose ? variable("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV") : "INIT";
  const bool is_inverted = topics.starts_with('^');
  const bool has_tuning = is_inverted || has(lower_case(topics), "tuning") || has(lower_case(topics), "all");
  wanted_ = is_verbose        ? (has_tuning ? Wanted::all : Wanted::all_but_algorithms)
            : level == "warn" ? Wanted::warnings
                              : Wanted::nothing;
  if (!is_verbose) setenv("NCCL_DEBUG", "INFO", 1);
  if (!is_inverted) setenv("NCCL_DEBUG_SUBSYS", (topics + ",INIT,TUNING").c_str(), 1);
  setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", ends[1]).c_str(), 1);
  std::thread{[this] {
    for (pollfd readable{.fd = pipe_, .events = POLLIN};;) {
      poll(&readable, 1, -1);
      drain();
    }
  }}.detach();
}

void NcclLog::drain() {
  const std::lock_guard guard{lock_};
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(pipe_, chunk.data(), chunk.size())) > 0;) {
    unfinished_line_.append(chunk.data(), static_cast<std::size_t>(size));
    for (std::size_t end = 0; (end = unfinished_line_.find('\n')) != std::string::npos;) {
      const std::string_view line{unfinished_line_.data(), end + 1};
      choices_.read_log_line(line);
      pass_on(line);
      unfinished_line_.erase(0, end + 1);
    }
  }
}

void NcclLog::pass_on(std::string_view line) const {
  if (wanted_ == Wanted::all || (wanted_ == Wanted::all_but_algorithms && !has(line, " Bytes -> Algo ")) ||
      (wanted_ == Wanted::warnings && has(line, " NCCL WARN ")))
    std::fwrite(line.data(), 1, line.size(), stderr);
}

NcclChoices NcclLog::choices() {
  drain();
  const std::lock_guard guard{lock_};
  return choices_;
}

void NcclLog::forget() {
  drain();
  const std::lock_guard guard{lock_};
  choices_ = {};
}

}  // namespace shakedown::gpu
