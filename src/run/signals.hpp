#pragma once

#include <array>
#include <csignal>
#include <string>

#include "core/units.hpp"

namespace shakedown::run {

// What launchers, schedulers and terminals send to end a job.
inline constexpr std::array stop_signals{SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};

void catch_stop_signals();
// The one that arrived, or 0.
int stop_signal();

// Prints `message` and exits with `code` unless this is called again within `limit`. It works inside a
// blocked MPI call, and needs neither MPI nor CUDA.
void arm_watchdog(Seconds limit, const std::string& message, int code);
void disarm_watchdog();

// Whether a process brings this signal on itself, as bad memory or a failing driver can make it do.
constexpr bool is_crash_signal(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
}

}  // namespace shakedown::run
