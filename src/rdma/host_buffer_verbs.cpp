#include <fmt/core.h>

#include "rdma/buffer.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::rdma {
namespace {

class HostBuffer : public Buffer {
 public:
  HostBuffer(const Device& device, Bytes size, int numa)
      : memory_{size, numa}, region_{device.register_memory(memory_.data(), size)} {
    if (!region_) refuse(fmt::format("register {} with {}", format_size(size), device.name()), errno);
  }

  std::byte* data() const override { return memory_.data(); }
  const ibv_mr& region() const override { return *region_; }
  bool is_on_gpu() const override { return false; }
  std::string kind() const override { return "host"; }

  void fill(Bytes offset, Bytes size, Pattern pattern) override {
    fill_on_host(data() + offset, size, pattern);
  }

  std::string find_wrong(Bytes offset, Bytes size, Pattern pattern) const override {
    const Mismatch found = compare_on_host(data() + offset, size, pattern);
    if (found.bytes == 0) return "";
    return fmt::format("{} of {} bytes are wrong, the first at offset {}: expected 0x{:02x}, read 0x{:02x}",
                       found.bytes, size, found.first_offset, pattern.byte(found.first_offset),
                       std::to_integer<unsigned>(data()[offset + found.first_offset]));
  }

 private:
  topology::HostBuffer memory_;
  Owned<ibv_mr> region_;
};

}  // namespace

MakeBuffer in_host_memory(int numa) {
  return
      [numa](const Device& device, Bytes size) { return std::make_unique<HostBuffer>(device, size, numa); };
}

}  // namespace shakedown::rdma
