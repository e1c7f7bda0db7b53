#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>

namespace shakedown::sim {

// Memory that other processes of the job can map, by this process's id and its descriptor. It leaves no file
// behind, however they die.
class SharedMemory {
 public:
  SharedMemory(const char* kind, std::size_t size);
  // Another's, or this process's own. Null if there is none of that kind.
  static std::unique_ptr<SharedMemory> open(const char* kind, pid_t owner, int descriptor);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  int descriptor() const { return descriptor_; }
  std::size_t size() const { return size_; }
  template <typename T = char>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  SharedMemory(int descriptor, std::size_t size);

  int descriptor_;
  std::size_t size_;
  void* data_;
};

}  // namespace shakedown::sim
