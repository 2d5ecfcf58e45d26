// The file formats, and the one way into and out of them. Pure functions; any thread may call them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "profile/formats/byte_source.h"
#include "profile/formats/read_options.h"
#include "profile/profile.h"
#include "profile/view.h"

namespace sonde {

enum class Format { kSonde, kPprof, kFolded, kSpeedscope, kHtml };

// Errors are ErrorKind::kInvalid, and list the choices.
Result<Format> FormatByName(std::string_view name);
Result<Format> FormatByExtension(std::string_view path);

std::string_view FormatName(Format format);
std::string_view FormatExtension(Format format);  // With its dot.
std::string_view FormatMediaType(Format format);

// Applies `view` and writes what is left. Both refuse kHtml, which console/profile_page.h writes.
Result<std::string> Render(const Profile& profile, const View& view, Format format);

// Writes a profile to which `view` has been applied already.
Result<std::string> RenderApplied(const Profile& profile, const View& view, Format format);

// Reads `source` to its end, recognizing the format by content, gzipped or not. Trusts nothing in
// it. Errors are ErrorKind::kInvalid, kLimit or the source's own, and follow "cannot read NAME: ".
Result<Profile> ReadProfile(ByteSource& source, const ReadOptions& options = {});

// The same for bytes in memory.
Result<Profile> ParseProfile(std::string_view bytes, const ReadOptions& options = {});

}  // namespace sonde
