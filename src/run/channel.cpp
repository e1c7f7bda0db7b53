#include "run/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace shakedown::run {

Channel::~Channel() { close(socket_); }

void Channel::send(std::string_view line) {
  unsent_ += line;
  unsent_ += '\n';
  flush();
}

void Channel::flush() {
  while (sent_ < unsent_.size()) {
    const ssize_t count = ::send(socket_, unsent_.data() + sent_, unsent_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0) break;
    sent_ += static_cast<std::size_t>(count);
  }
  unsent_.clear();
  sent_ = 0;
}

std::optional<std::string> Channel::receive() {
  auto end = received_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 65536> block;
    const ssize_t count = read(socket_, block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      ended_ = count == 0 || errno != EAGAIN;
      return std::nullopt;
    }
    const std::size_t searched = received_.size();
    received_.append(block.data(), static_cast<std::size_t>(count));
    end = received_.find('\n', searched);
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void Channel::hang_up() const { shutdown(socket_, SHUT_WR); }

}  // namespace shakedown::run
