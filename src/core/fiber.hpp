#pragma once

#include <ucontext.h>

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>

namespace shakedown {

// A function that runs on its caller's thread with a stack of its own, so that it can pause at any depth.
// It must have finished, or never have started, when this is destroyed.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Runs the body until it pauses or ends. What it throws comes out here.
  void resume();
  // For the body: returns from resume(). Not from a catch block, since those are kept by thread.
  void pause();
  bool finished() const { return finished_; }

 private:
  struct Unmap {
    void operator()(void* stack) const noexcept;
  };

  static void enter(unsigned high, unsigned low);

  std::function<void()> body_;
  std::unique_ptr<void, Unmap> stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  const void* callers_stack_ = nullptr;
  std::size_t callers_stack_size_ = 0;
  std::exception_ptr thrown_;
  bool finished_ = false;
};

}  // namespace shakedown
