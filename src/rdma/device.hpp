#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "rdma/library.hpp"
#include "rdma/settings.hpp"

namespace shakedown::rdma {

// An active port, and the address by which others reach it.
struct Port {
  std::uint8_t number = 1;
  bool is_roce = false;
  bool needs_global_route = false;  // RoCE does, and so does a virtual function on InfiniBand.
  std::uint16_t lid = 0;
  Gid gid;
  ibv_mtu mtu = IBV_MTU_1024;
};

// An RDMA device, opened with no privilege beyond its file in /dev/infiniband.
class Device {
 public:
  // Throws HardwareFault if one of the ports is down, NotApplicable for a device without InfiniBand's
  // transport, and otherwise SetupError.
  Device(std::string name, const std::vector<int>& ports, const Settings& settings);

  const std::string& name() const { return name_; }
  const Settings& settings() const { return settings_; }
  const std::vector<Port>& ports() const { return ports_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }

  // Throws HardwareFault unless every port is still active.
  void require_active_ports() const;

  // For writes from here and from the peer. Null, with errno set, if the driver refuses.
  Owned<ibv_mr> register_memory(void* memory, Bytes size) const;
  Owned<ibv_mr> register_dmabuf(int descriptor, void* memory, Bytes size) const;

 private:
  ibv_port_attr query_active(std::uint8_t port) const;
  Gid choose_address(std::uint8_t port, const ibv_port_attr& state) const;

  std::string name_;
  Settings settings_;
  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  std::vector<Port> ports_;
};

}  // namespace shakedown::rdma
