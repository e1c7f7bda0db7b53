#pragma once

#include <string>

namespace shakedown::suites::nvlink {

// Hands a file descriptor to another process of this host, and takes one from it. No call waits, so the
// death of one process cannot hang the other.
class DescriptorSocket {
 public:
  DescriptorSocket();
  DescriptorSocket(const DescriptorSocket&) = delete;
  DescriptorSocket& operator=(const DescriptorSocket&) = delete;
  ~DescriptorSocket();

  // In the abstract namespace, so no file is left behind.
  std::string address() const;
  // From now on, only that socket can send to this one.
  void send(int descriptor, const std::string& address) const;
  // Call once the other has sent. The descriptor stays this object's to close.
  int receive();

 private:
  int socket_;
  int received_ = -1;
};

}  // namespace shakedown::suites::nvlink
