// The edge of the C ABI: an Error becomes a negative code and the calling thread's
// sonde_last_error. Any thread may call these, but not from a signal handler.
#pragma once

#include "base/result.h"
#include "sdk/include/sonde/sonde.h"

namespace sonde {

// Each returns the code for the C call to return.
int ReportError(const Error& error) noexcept;
// Does not allocate. `message` must be a string literal.
int ReportError(int code, const char* message) noexcept;
// Only in a catch block.
int ReportException() noexcept;

// Runs the body of a C call, which returns a Status, and lets no exception out.
template <typename Body>
int Guarded(const Body& body) noexcept {
  try {
    const Status status = body();
    return status.ok() ? 0 : ReportError(status.error());
  } catch (...) {
    return ReportException();
  }
}

}  // namespace sonde
