#include "run/tcp_traffic.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>

#include "core/numbers.hpp"

namespace shakedown::run {

Bytes bytes_received_by_tcp() {
  Bytes received = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", ignored}) {
    const int file = to_number<int>(entry.path().filename().string(), 10).value_or(-1);
    tcp_info counts{};
    socklen_t size = sizeof counts;
    if (getsockopt(file, IPPROTO_TCP, TCP_INFO, &counts, &size) == 0) received += counts.tcpi_bytes_received;
  }
  return received;
}

}  // namespace shakedown::run
