// A library that is loaded when first needed and then stays. Any thread may use it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "base/result.h"

namespace sonde {

class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name)
      : name_(name), handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), complete_(handle_ != nullptr) {}

  // Also searches the libraries that this one needs. Call nothing unless Check then succeeds.
  template <typename Function>
  Function* Find(const char* name) {
    void* address = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    complete_ = complete_ && address != nullptr;
    return reinterpret_cast<Function*>(address);
  }

  Status Check(std::string_view needed_for, std::string_view package) const {
    if (complete_) return {};
    return Fail(ErrorKind::kUnavailable, "{} is missing or too old; for {}, install {}", name_,
                needed_for, package);
  }

 private:
  std::string name_;
  void* handle_;
  bool complete_;
};

}  // namespace sonde

// Declares a member that points to the function `name` of the earlier member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SONDE_IMPORT(name) decltype(&::name) name = library.Find<decltype(::name)>(#name)
