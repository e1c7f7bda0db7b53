#include "run/worker_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <vector>

#include "core/error.hpp"
#include "run/signals.hpp"

namespace shakedown::run {

WorkerProcess::WorkerProcess(const std::string& label, const std::map<std::string, std::string>& defaults) {
  const auto refuse = [](int error) {
    return NotRun{fmt::format("cannot start a worker: {}", std::strerror(error)),
                  "raise the job's limits on processes, files and memory"};
  };
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) throw refuse(errno);
  channel_ = std::make_unique<Channel>(sockets[0]);
  const Channel their_end{sockets[1]};
  fcntl(sockets[0], F_SETFL, O_NONBLOCK);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, sockets[1], worker_socket);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // What libraries print must not land in the middle of a report.
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // A cancelled job signals every process. A worker that died of that would look like a crashed GPU.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : stop_signals) sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  // Once the file has been replaced, only the /proc link still leads to this build.
  std::error_code ignored;
  std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  const std::string path = std::filesystem::exists(program, ignored) ? program : "/proc/self/exe";
  std::string command = worker_command;
  std::string shown = label;
  const std::array<char*, 4> arguments{program.data(), command.data(), shown.data(), nullptr};
  std::vector<std::string> added;
  for (const auto& [name, value] : defaults) {
    if (std::getenv(name.c_str()) == nullptr) added.push_back(fmt::format("{}={}", name, value));
  }
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  for (std::string& entry : added) environment.push_back(entry.data());
  environment.push_back(nullptr);
  const int error =
      posix_spawn(&pid_, path.c_str(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw refuse(error);
}

WorkerProcess::~WorkerProcess() {
  kill();
  // A process stuck in the driver may never end, so the wait is short.
  for (int waited_ms = 0; waited_ms < 1000 && !ending(); ++waited_ms) usleep(1000);
}

void WorkerProcess::kill() const {
  if (!ending_) ::kill(pid_, SIGKILL);
}

const std::optional<std::string>& WorkerProcess::ending() {
  int status = 0;
  if (!ending_ && waitpid(pid_, &status, WNOHANG) != 0) {
    signal_ = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    ending_ = signal_ != 0 ? fmt::format("was killed by signal {} ({})", signal_, strsignal(signal_))
                           : fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  return ending_;
}

}  // namespace shakedown::run
