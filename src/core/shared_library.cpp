#include "core/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/error.hpp"

namespace shakedown {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, std::string fix) : fix_{std::move(fix)} {
  std::string first_error;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    const char* error = dlerror();
    if (first_error.empty()) first_error = error != nullptr ? error : name;
  }
  throw NotRun{"cannot load " + first_error, fix_};
}

SharedLibrary::Symbol SharedLibrary::find(const char* name) const { return {dlsym(handle_, name)}; }

SharedLibrary::Symbol SharedLibrary::require(const char* name) const {
  const Symbol symbol = find(name);
  if (symbol.address == nullptr) throw NotRun{fmt::format("{} is too old: it has no {}", name_, name), fix_};
  return symbol;
}

}  // namespace shakedown
