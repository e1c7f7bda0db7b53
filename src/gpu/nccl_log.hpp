#pragma once

#include <mutex>
#include <string>

#include "model/transports.hpp"

namespace shakedown::gpu {

// Turns NCCL's log on and reads it through a pipe. What the user asked NCCL to print is passed on as it
// comes. A user's NCCL_DEBUG_FILE is left alone, and then nothing is learnt.
class NcclLog {
 public:
  // The first call must come before NCCL is loaded.
  static NcclLog& of_this_process();

  // From all that NCCL has logged since `forget`.
  NcclChoices choices();
  void forget();
  // Reads what is waiting in the pipe.
  void drain();

 private:
  NcclLog();
  void pass_on(std::string_view line) const;

  enum class Wanted { nothing, warnings, all_but_algorithms, all };
  Wanted wanted_ = Wanted::nothing;
  int pipe_ = -1;
  std::mutex lock_;
  std::string unfinished_line_;
  NcclChoices choices_;
};

}  // namespace shakedown::gpu
