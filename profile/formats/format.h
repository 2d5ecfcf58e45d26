// The file formats, and the one way into and out of them. Pure functions; any thread may call them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "profile/profile.h"
#include "profile/view.h"

namespace sonde {

enum class Format { kSonde, kPprof, kFolded };

// Errors are ErrorKind::kInvalid, and list the choices.
Result<Format> FormatByName(std::string_view name);
Result<Format> FormatByExtension(std::string_view path);

std::string_view FormatName(Format format);
std::string_view FormatExtension(Format format);  // With its dot.
std::string_view FormatMediaType(Format format);

// Applies `view` and writes what is left.
Result<std::string> Render(const Profile& profile, const View& view, Format format);

// Writes a profile to which `view` has been applied already.
Result<std::string> RenderApplied(const Profile& profile, const View& view, Format format);

// Reads a file's bytes, recognizing the format by content.
Result<Profile> ParseProfile(std::string_view bytes);

}  // namespace sonde
