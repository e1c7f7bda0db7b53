#include "core/fiber.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <utility>

#include "core/units.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace shakedown {
namespace {

constexpr Bytes stack_size = 8 * MiB;  // As a thread has.
constexpr Bytes guard_size = 64 * KiB;

// AddressSanitizer must be told when the stack changes. It must also forget the marks of a stack's first
// frame, which never returns, or it would find them in the next mapping at that address.
#ifdef __SANITIZE_ADDRESS__
constexpr auto leaving = __sanitizer_start_switch_fiber;
constexpr auto arrived = __sanitizer_finish_switch_fiber;
constexpr auto forget = __asan_unpoison_memory_region;
#else
void leaving(void** /*saved*/, const void* /*next_stack*/, std::size_t /*size*/) {}
void arrived(void* /*saved*/, const void** /*last_stack*/, std::size_t* /*size*/) {}
void forget(const void* /*stack*/, std::size_t /*size*/) {}
#endif

}  // namespace

void Fiber::Unmap::operator()(void* stack) const noexcept {
  forget(stack, stack_size);
  munmap(stack, stack_size);
}

Fiber::Fiber(std::function<void()> body) : body_{std::move(body)} {
  void* stack =
      mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) throw std::bad_alloc{};
  stack_.reset(stack);
  mprotect(stack, guard_size, PROT_NONE);
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack, .ss_size = stack_size};
  // makecontext() passes only ints.
  const auto address = reinterpret_cast<std::uintptr_t>(this);
  makecontext(&own_, reinterpret_cast<void (*)()>(enter), 2, static_cast<unsigned>(address >> 32U),
              static_cast<unsigned>(address));
}

void Fiber::enter(unsigned high, unsigned low) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Fiber& fiber = *reinterpret_cast<Fiber*>(std::uintptr_t{high} << 32U | low);
  arrived(nullptr, &fiber.callers_stack_, &fiber.callers_stack_size_);
  try {
    fiber.body_();
  } catch (...) {
    fiber.thrown_ = std::current_exception();
  }
  fiber.finished_ = true;
  leaving(nullptr, fiber.callers_stack_, fiber.callers_stack_size_);
  setcontext(&fiber.caller_);
}

void Fiber::resume() {
  if (finished_) return;
  void* saved = nullptr;
  leaving(&saved, stack_.get(), stack_size);
  swapcontext(&caller_, &own_);
  arrived(saved, nullptr, nullptr);
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void Fiber::pause() {
  void* saved = nullptr;
  leaving(&saved, callers_stack_, callers_stack_size_);
  swapcontext(&own_, &caller_);
  arrived(saved, &callers_stack_, &callers_stack_size_);
}

}  // namespace shakedown
