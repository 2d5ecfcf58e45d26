// The functions that a pprof file asks to have dropped, with all that they call. One thread at a
// time.
#pragma once

#include <memory>
#include <string_view>

namespace re2 {
class RE2;
}

namespace sonde::pprof {

class Pruning {
 public:
  // The file's drop_frames and keep_frames. If either is not a usable regex, nothing is dropped.
  Pruning(std::string_view drop, std::string_view keep);
  ~Pruning();

  // To be called for every name before Drops is. If matching them all could take too long, the
  // regexes count as unusable.
  void Expect(std::string_view function);

  bool valid() const { return valid_; }
  bool Drops(std::string_view function) const;

 private:
  std::unique_ptr<re2::RE2> drop_;
  std::unique_ptr<re2::RE2> keep_;
  bool valid_ = true;
  size_t steps_ = 0;
};

}  // namespace sonde::pprof
