// Catch2, in version 2 or 3, and what every test needs beside it.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "base/result.h"
#include "tests/support/wait.h"

// Only for something that the machine lacks, which `reason` names.
#define SKIP_TEST(reason)                                      \
  do {                                                         \
    std::printf("SKIPPED: %s\n", std::string(reason).c_str()); \
    return;                                                    \
  } while (false)

#define SKIP_WITHOUT_BPF()                                                           \
  do {                                                                               \
    if (geteuid() != 0) SKIP_TEST("needs root");                                     \
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) SKIP_TEST("needs kernel BTF"); \
  } while (false)

namespace sonde {

// The value of a result that has to be one.
template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) FAIL(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// The message of a result that has to be an error.
template <typename T>
std::string MustFail(const Result<T>& result) {
  REQUIRE_FALSE(result.ok());
  return result.error().message;
}

// For CHECK_THAT, which shows the whole text when it fails.
inline auto Has(const std::string& part) {
#if __has_include(<catch2/catch_all.hpp>)
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}

}  // namespace sonde
