#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "run/channel.hpp"

namespace shakedown::run {

// The hidden command that makes this binary a worker.
inline constexpr const char* worker_command = "worker";

// A child running `shakedown worker`. It is killed when this is destroyed, or when this process dies.
class WorkerProcess {
 public:
  // `label` only shows in `ps`. `defaults` are added to its environment, where the user has not set them.
  explicit WorkerProcess(const std::string& label, const std::map<std::string, std::string>& defaults = {});
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  Channel& channel() { return *channel_; }
  void kill() const;
  // How it ended, once it has: "was killed by signal 11 (Segmentation fault)".
  const std::optional<std::string>& ending();
  // The signal that ended it, or 0.
  int signal() const { return signal_; }

 private:
  pid_t pid_ = 0;
  int signal_ = 0;
  std::unique_ptr<Channel> channel_;
  std::optional<std::string> ending_;
};

}  // namespace shakedown::run
