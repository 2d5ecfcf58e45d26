// Where results go. For the main thread.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "cli/view_flags.h"
#include "profile/formats/format.h"

namespace sonde {

Status PrintResult(std::string_view text);  // To standard output.
void PrintMessage(std::string_view line);   // To standard error, with a line break added.

// The quality summary of `shown`, which `view` made of `whole`, and any warnings about the view.
void PrintQuality(const Profile& whole, const View& view, const Profile& shown);

// A title for the sum of these files, without their folders.
std::string TitleOfFiles(const std::vector<std::string>& paths);

// The file of -o, or standard output.
class Output {
 public:
  // Checks the view, the format and that the file can be written, so call it before long work.
  // Creates nothing. Without -o the path is "profile" with the format's extension, or
  // profile.sonde. `-o -` without --format is folded text.
  static Result<Output> Prepare(const OutputFlags& flags);

  const std::string& path() const { return path_; }
  bool is_standard_output() const { return path_ == "-"; }
  const View& view() const { return view_; }
  Format format() const { return format_; }

  // Applies the view, replaces the file atomically, and prints the quality summary. Only HTML has
  // a `title`, which is by default the file's own name.
  Status Write(const Profile& profile, std::string_view title = {}) const;

  // For bytes that are in the right format already.
  Status WriteBytes(std::string_view bytes) const;

 private:
  Output() = default;

  std::string path_;
  View view_;
  Format format_ = Format::kSonde;
};

}  // namespace sonde
