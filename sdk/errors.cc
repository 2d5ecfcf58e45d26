#include "sdk/errors.h"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>

namespace sonde {
namespace {

// Only a pointer, because a library that is loaded late gets little static thread-local storage.
thread_local const char* last_error = "";

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t copy_key;  // Owns the thread's copy of a message.
bool has_key = false;

void FreeCopy(void* copy) {
  if (last_error == copy) last_error = "";
  std::free(copy);
}

int ReportCopy(int code, const char* message) {
  pthread_once(&key_once, [] { has_key = pthread_key_create(&copy_key, FreeCopy) == 0; });
  void* previous = has_key ? pthread_getspecific(copy_key) : nullptr;
  char* copy = has_key ? strdup(message) : nullptr;
  if (copy == nullptr || pthread_setspecific(copy_key, copy) != 0) {
    std::free(copy);
    return ReportError(code, "a call failed, and there is no memory to say why");
  }
  std::free(previous);
  last_error = copy;
  return code;
}

int CodeOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
      return SONDE_ERROR_INVALID;
    case ErrorKind::kNotFound:
      return SONDE_ERROR_NOT_FOUND;
    case ErrorKind::kDenied:
      return SONDE_ERROR_DENIED;
    case ErrorKind::kConflict:
      return SONDE_ERROR_CONFLICT;
    case ErrorKind::kLimit:
      return SONDE_ERROR_LIMIT;
    case ErrorKind::kUnavailable:
      return SONDE_ERROR_UNAVAILABLE;
    case ErrorKind::kFailure:
      break;
  }
  return SONDE_ERROR_FAILURE;
}

}  // namespace

int ReportError(const Error& error) noexcept {
  return ReportCopy(CodeOf(error.kind), error.message.c_str());
}

int ReportError(int code, const char* message) noexcept {
  last_error = message;
  return code;
}

int ReportException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return ReportError(SONDE_ERROR_NO_MEMORY, "out of memory");
  } catch (const std::exception& exception) {
    return ReportCopy(SONDE_ERROR_FAILURE, exception.what());
  } catch (...) {
    return ReportError(SONDE_ERROR_FAILURE, "an unknown exception");
  }
}

}  // namespace sonde

const char* sonde_last_error() { return sonde::last_error; }
