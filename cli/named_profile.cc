#include "cli/named_profile.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/input.h"
#include "cli/session_result.h"

namespace sonde {
namespace {

constexpr std::string_view kPrefix = "session:";

// So that a mistyped file name is not sent to the controller.
bool LooksLikeId(const std::string& name) {
  constexpr size_t kDigits = 16;
  return name.size() >= kDigits && name.find_first_not_of("0123456789abcdef") >= kDigits &&
         name.find_first_of("./") == std::string::npos;
}

}  // namespace

Result<FetchedProfile> ReadNamedProfile(const std::string& name, const ApiFlags& api,
                                        const View& view,
                                        const std::optional<std::string>& folded_unit) {
  const bool prefixed = name.starts_with(kPrefix);
  if (!prefixed && (!LooksLikeId(name) || access(name.c_str(), F_OK) == 0)) {
    SONDE_ASSIGN(Profile profile, ReadProfiles({name}, folded_unit));
    return FetchedProfile{std::move(profile), true};
  }
  const std::string id = name.substr(prefixed ? kPrefix.size() : 0);
  if (id.empty()) return Fail(ErrorKind::kInvalid, "an id must follow \"session:\"");
  const std::string context = "cannot read session " + Quote(id);
  SONDE_ASSIGN(const ApiClient client, ApiClient::Create(api).Within(context));
  return FetchProfile(client, SessionPath(id) + "/profile?format=sonde", view).Within(context);
}

}  // namespace sonde
