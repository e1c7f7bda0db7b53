#include "run/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <cmath>

#include "run/roll.hpp"

namespace shakedown::run {
namespace {

// Signal handlers can reach only globals.
std::atomic<int> caught_signal{0};
std::atomic<int> watchdog_code{0};
std::atomic<std::size_t> watchdog_length{0};
std::array<char, 512> watchdog_message{};

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals() {
  for (const int signal : stop_signals) {
    handle(signal, [](int number) {
      if (caught_signal.exchange(number) == 0) leave_last_word(LastWord::left);
    });
  }
  // A closed pipe should not end the run.
  handle(SIGPIPE, SIG_IGN);
}

int stop_signal() { return caught_signal; }

void arm_watchdog(Seconds limit, const std::string& message, int code) {
  disarm_watchdog();
  watchdog_length = message.copy(watchdog_message.data(), watchdog_message.size());
  watchdog_code = code;
  handle(SIGALRM, [](int) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, watchdog_message.data(), watchdog_length);
    leave_last_word(LastWord::gave_up);
    _exit(watchdog_code);
  });
  alarm(static_cast<unsigned>(std::ceil(limit.count())));
}

void disarm_watchdog() { alarm(0); }

}  // namespace shakedown::run
