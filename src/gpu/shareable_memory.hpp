#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <variant>

#include "gpu/device.hpp"

namespace shakedown::gpu {

enum class HandleKind { fabric, file_descriptor };

// Plain bytes, which mean the same on every host of an NVLink domain.
using FabricHandle = std::array<unsigned char, 64>;
// Or a file descriptor, which reaches another process of this host only through a Unix socket.
using MemoryHandle = std::variant<FabricHandle, int>;

// GPU memory that several processes map. It lasts until the last of them lets go. Whatever the driver refuses
// is a SetupError, which for a fabric handle says what IMEX lacks.
class ShareableMemory {
 public:
  // New memory of this GPU, not initialised. Throws NotRun if it does not fit.
  ShareableMemory(Device device, Bytes size, HandleKind kind);
  // Another's memory, for this GPU to read and write. `size` is what its owner asked for.
  ShareableMemory(Device device, Bytes size, const MemoryHandle& handle);
  ~ShareableMemory();

  std::byte* data() const;
  Bytes size() const { return size_; }
  // Only the owner has one. A descriptor stays this object's to close.
  const MemoryHandle& handle() const;

 private:
  struct Mapping;

  Bytes size_;
  std::unique_ptr<Mapping> mapping_;
};

}  // namespace shakedown::gpu
