#pragma once

#include "model/run.hpp"

namespace shakedown::judge {

// By the immediate action that NVIDIA's Xid catalogue gives.
enum class XidClass {
  harmless,      // To be ignored, or only the echo of another.
  worth_a_look,  // To be ignored too, but a sign of wear. Also any that the catalogue lacks.
  application,   // It ends the program, whose fault it can be as well as the GPU's.
  may_be_fatal,  // Its line in the kernel log says whether it is.
  fatal,         // The GPU needs a reset, or more.
};

struct XidEntry {
  XidClass kind;
  const char* meaning;
  const char* advice;
};

XidEntry look_up(const Xid& xid);

}  // namespace shakedown::judge
