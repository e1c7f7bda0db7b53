#include "tests/sim/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

namespace shakedown::sim {
namespace {

int create(const char* kind, std::size_t size) {
  const int descriptor = memfd_create(kind, MFD_CLOEXEC);
  if (descriptor < 0 || ftruncate(descriptor, static_cast<off_t>(size)) != 0)
    throw std::system_error{errno, std::generic_category(), "cannot share memory in the simulator"};
  return descriptor;
}

}  // namespace

SharedMemory::SharedMemory(const char* kind, std::size_t size) : SharedMemory{create(kind, size), size} {}

SharedMemory::SharedMemory(int descriptor, std::size_t size)
    : descriptor_{descriptor},
      size_{size},
      data_{mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)} {
  if (data_ == MAP_FAILED) throw std::bad_alloc{};
}

std::unique_ptr<SharedMemory> SharedMemory::open(const char* kind, pid_t owner, int descriptor) {
  const std::string path = fmt::format("/proc/{}/fd/{}", owner, descriptor);
  std::error_code missing;
  if (!std::filesystem::read_symlink(path, missing).string().starts_with(fmt::format("/memfd:{}", kind)))
    return nullptr;
  const int own = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (own < 0) return nullptr;
  return std::unique_ptr<SharedMemory>{
      new SharedMemory{own, static_cast<std::size_t>(lseek(own, 0, SEEK_END))}};
}

SharedMemory::~SharedMemory() {
  munmap(data_, size_);
  close(descriptor_);
}

}  // namespace shakedown::sim
