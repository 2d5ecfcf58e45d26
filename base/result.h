// Expected failures as values. An error gains context on its way up, and what reaches a person says
// what failed, why, and what to do.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace sonde {

// What a caller may branch on: an exit code, an HTTP status, whether to retry.
enum class ErrorKind {
  kFailure,
  kInvalid,  // Wrong usage or malformed input.
  kNotFound,
  kDenied,
  kConflict,
  kLimit,
  kUnavailable,  // May work later.
};

struct Error {
  ErrorKind kind = ErrorKind::kFailure;
  std::string message;

  // The same error, reading "context: message".
  [[nodiscard]] Error Within(std::string_view context) const;
};

template <typename... Args>
Error Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  return {kind, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error Fail(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kFailure, fmt::format(format, std::forward<Args>(args)...)};
}

// "what: the text of `code`", where `code` is an errno value.
Error SystemError(int code, std::string_view what);

// The same for the current errno.
template <typename... Args>
Error FailWithErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return SystemError(code, fmt::format(format, std::forward<Args>(args)...));
}

template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
  requires(std::is_convertible_v<U, T> && !std::is_same_v<std::decay_t<U>, Result>)
      // NOLINTNEXTLINE(google-explicit-constructor,bugprone-forwarding-reference-overload)
      Result(U&& value)
      : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::move(error)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return state_.index() == 0; }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return std::get<1>(state_); }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }

  // Adds context if this is an error.
  Result Within(std::string_view context) && {
    if (!ok()) return error().Within(context);
    return std::move(*this);
  }

 private:
  std::variant<T, Error> state_;
};

// `return {};` is success.
template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return !error_; }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return error_.value(); }

  Result Within(std::string_view context) const {
    return ok() ? Result() : Result(error().Within(context));
  }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

}  // namespace sonde

// Returns the error of `expression`, if it has one.
#define SONDE_TRY(expression)                                         \
  do {                                                                \
    if (auto tried = (expression); !tried.ok()) return tried.error(); \
  } while (false)

// SONDE_ASSIGN(const auto text, ReadFile(path)) assigns the value or returns the error.
#define SONDE_ASSIGN(target, ...) SONDE_ASSIGN_VIA(SONDE_NAME(__LINE__), target, __VA_ARGS__)
#define SONDE_NAME(line) SONDE_NAME_AT(line)
#define SONDE_NAME_AT(line) result_at_##line
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SONDE_ASSIGN_VIA(name, target, ...) \
  auto name = (__VA_ARGS__);                \
  if (!name.ok()) return name.error();      \
  target = *std::move(name)
// NOLINTEND(bugprone-macro-parentheses)
