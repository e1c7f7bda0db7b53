#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown::run {

// The descriptor on which a worker finds its rank.
inline constexpr int worker_socket = 3;

// Lines over a socket, between a rank and one worker. It owns the socket. On a non-blocking socket,
// as ranks have, no call waits.
class Channel {
 public:
  explicit Channel(int socket) : socket_{socket} {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int socket() const { return socket_; }
  void send(std::string_view line);
  // Writes more of what the socket did not take at once.
  void flush();
  // The next whole line, if there is one.
  std::optional<std::string> receive();
  // Tells the other side that nothing more will come.
  void hang_up() const;
  bool ended() const { return ended_; }

 private:
  int socket_;
  bool ended_ = false;
  std::string received_;
  std::string unsent_;
  std::size_t sent_ = 0;
};

}  // namespace shakedown::run
