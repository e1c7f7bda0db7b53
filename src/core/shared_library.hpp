#pragma once

#include <string>
#include <vector>

namespace shakedown {

// A library loaded when first needed and never unloaded. The vendors' libraries are large, start threads
// or need a driver, so linking them would slow every start and keep the binary off login nodes.
//
//   struct Nccl {
//     SharedLibrary library{{"libnccl.so.2"}, "install NCCL"};
//     decltype(&ncclAllReduce) all_reduce = library.require("ncclAllReduce");
//   };
class SharedLibrary {
 public:
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };

  // Loads the first of `names` that the loader finds. Throws NotRun with `fix` if there is none.
  SharedLibrary(const std::vector<std::string>& names, std::string fix);

  // Throws NotRun if the library lacks it.
  Symbol require(const char* name) const;
  // Null if the library lacks it.
  Symbol find(const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string name_;
  std::string fix_;
};

}  // namespace shakedown
