#include "suites/nvlink/descriptor_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "core/error.hpp"

namespace shakedown::suites::nvlink {
namespace {

// An abstract name follows a zero byte.
constexpr std::size_t name_offset = offsetof(sockaddr_un, sun_path) + 1;

void require(bool has_worked) {
  if (!has_worked)
    throw NotRun{std::string{"cannot pass a file descriptor between the workers: "} + std::strerror(errno),
                 "run both ranks in one container, and raise `ulimit -n`"};
}

// One byte, with room for a descriptor beside it.
struct Message {
  Message() {
    header.msg_iov = &content;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

DescriptorSocket::DescriptorSocket()
    : socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
  // Given no name, the kernel picks a free one.
  const sockaddr_un unnamed{.sun_family = AF_UNIX};
  require(socket_ >= 0 &&
          bind(socket_, reinterpret_cast<const sockaddr*>(&unnamed), sizeof(sa_family_t)) == 0);
}

DescriptorSocket::~DescriptorSocket() {
  close(socket_);
  if (received_ >= 0) close(received_);
}

std::string DescriptorSocket::address() const {
  sockaddr_un own{};
  socklen_t size = sizeof own;
  require(getsockname(socket_, reinterpret_cast<sockaddr*>(&own), &size) == 0);
  return {own.sun_path + 1, size - name_offset};
}

void DescriptorSocket::send(int descriptor, const std::string& address) const {
  sockaddr_un other{.sun_family = AF_UNIX};
  const auto size =
      static_cast<socklen_t>(name_offset + address.copy(other.sun_path + 1, sizeof other.sun_path - 1));
  require(connect(socket_, reinterpret_cast<const sockaddr*>(&other), size) == 0);
  Message message;
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof descriptor);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  require(sendmsg(socket_, &message.header, MSG_NOSIGNAL) == 1);
}

int DescriptorSocket::receive() {
  Message message;
  require(recvmsg(socket_, &message.header, MSG_CMSG_CLOEXEC) == 1);
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  errno = EMFILE;  // The kernel drops a descriptor for which there is no room.
  require(rights != nullptr && rights->cmsg_type == SCM_RIGHTS);
  std::memcpy(&received_, CMSG_DATA(rights), sizeof received_);
  return received_;
}

}  // namespace shakedown::suites::nvlink
