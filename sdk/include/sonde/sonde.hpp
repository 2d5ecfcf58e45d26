// RAII over <sonde/sonde.h>, for C++11 and later. Nothing here throws: ask ok(), and then
// sonde::LastError(). Each object is for one thread at a time.
#ifndef SONDE_SONDE_HPP_
#define SONDE_SONDE_HPP_

#include <sonde/sonde.h>

#include <cstring>
#include <string>

namespace sonde {
inline namespace v1 {

inline const char* LastError() noexcept { return sonde_last_error(); }

// As sonde_trigger.
inline int Trigger(const char* name) noexcept { return sonde_trigger(name); }
inline int Trigger(const std::string& name) noexcept { return sonde_trigger(name.c_str()); }

// sonde_options with every default.
struct Options : sonde_options {
  Options() noexcept : sonde_options() { size = sizeof(sonde_options); }
};

// Runs the agent while it lives.
class Agent {
 public:
  // Configured by the environment.
  Agent() noexcept : code_(sonde_start(nullptr)), running_(ok()) {}
  explicit Agent(const sonde_options& options) noexcept
      : code_(sonde_start(&options)), running_(ok()) {}
  Agent(Agent&& other) noexcept : code_(other.code_), running_(other.running_) {
    other.running_ = false;
  }
  Agent& operator=(Agent&&) = delete;
  ~Agent() { Stop(); }

  // Whether it started, and the result of sonde_start.
  bool ok() const noexcept { return code_ == 0; }
  explicit operator bool() const noexcept { return ok(); }
  int code() const noexcept { return code_; }

  void Stop() noexcept {
    if (running_) sonde_stop();
    running_ = false;
  }

 private:
  int code_;
  bool running_;
};

// Labels the calling thread while it lives, and then puts back the key's earlier value. It must end
// on the thread that made it.
class ScopedLabel {
 public:
  ScopedLabel(const char* key, const char* value) noexcept
      : nested_(sonde_label_get(key, previous_, sizeof previous_) == 0),
        code_(sonde_label_set(key, value)) {
    if (!ok()) return;
    const size_t size = strnlen(key, sizeof key_ - 1);
    std::memcpy(key_, key, size);
    key_[size] = '\0';
  }
  ScopedLabel(const char* key, const std::string& value) noexcept
      : ScopedLabel(key, value.c_str()) {}
  ScopedLabel(const std::string& key, const std::string& value) noexcept
      : ScopedLabel(key.c_str(), value.c_str()) {}
  ScopedLabel(const ScopedLabel&) = delete;
  ScopedLabel& operator=(const ScopedLabel&) = delete;
  ~ScopedLabel() {
    if (ok()) nested_ ? sonde_label_set(key_, previous_) : sonde_label_clear(key_);
  }

  bool ok() const noexcept { return code_ == 0; }
  int code() const noexcept { return code_; }

 private:
  // With room for one more character, so that a key that is too long is clipped as it was.
  char key_[SONDE_LABEL_KEY_MAX + 5];
  char previous_[SONDE_LABEL_VALUE_MAX + 1];
  bool nested_;
  int code_;
};

// A local recording. One that was not written is discarded.
class Recording {
 public:
  explicit Recording(const char* kind = "cpu", int hz = 0) noexcept
      : code_(sonde_record_start(kind, hz)), unwritten_(ok()) {}
  Recording(Recording&& other) noexcept : code_(other.code_), unwritten_(other.unwritten_) {
    other.unwritten_ = false;
  }
  Recording& operator=(Recording&&) = delete;
  ~Recording() {
    if (unwritten_) sonde_record_stop(nullptr);
  }

  // Whether it started, and the result of sonde_record_start.
  bool ok() const noexcept { return code_ == 0; }
  explicit operator bool() const noexcept { return ok(); }
  int code() const noexcept { return code_; }

  // As sonde_record_stop. After a failure, call it again with another path.
  int Stop(const char* path) noexcept {
    if (!unwritten_) return ok() ? static_cast<int>(SONDE_ERROR_NOT_FOUND) : code_;
    const int code = sonde_record_stop(path);
    unwritten_ = code != 0;
    return code;
  }
  int Stop(const std::string& path) noexcept { return Stop(path.c_str()); }

 private:
  int code_;
  bool unwritten_;
};

}  // namespace v1
}  // namespace sonde

#endif  // SONDE_SONDE_HPP_
