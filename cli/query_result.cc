#include "cli/query_result.h"

#include <thread>

#include "net/url.h"
#include "profile/encoding.h"
#include "profile/filter.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// A busy controller refuses at once, and takes others' results as they come.
Result<HttpResponse> GetWhenFree(const ApiClient& api, const std::string& path) {
  const BootTime deadline = BootNow() + 2min;
  for (bool first = true;; first = false) {
    Result<HttpResponse> response = api.Exchange({.target = path});
    if (response || response.error().message.find("answered 503") == std::string::npos ||
        BootNow() > deadline) {
      return response;
    }
    if (first) PrintMessage(response.error().message + "; waiting");
    std::this_thread::sleep_for(1s);
  }
}

}  // namespace

Result<FetchedProfile> FetchProfile(const ApiClient& api, const std::string& path,
                                    const View& view) {
  std::string target = path + "&where=" + PercentEncode(view.where.text());
  // A longer one might not fit a request's head. The caller applies it in any case.
  constexpr size_t kLongestCallSite = 6000;
  const std::string call_site = PercentEncode(FormatCallSite(view.call_site));
  if (!call_site.empty() && call_site.size() <= kLongestCallSite) {
    target += "&call_site=" + call_site;
  }
  SONDE_ASSIGN(const HttpResponse response, GetWhenFree(api, target));
  Result<Profile> profile = DecodeProfile(response.body, kMaxProfileBytes);
  if (!profile) return Fail("cannot read the controller's profile: {}", profile.error().message);
  return FetchedProfile{*std::move(profile),
                        FindHeader(response.headers, "Sonde-Complete") != "false"};
}

Result<bool> DownloadProfile(const ApiClient& api, const std::string& path, const Output& output,
                             const std::string& title) {
  SONDE_ASSIGN(const FetchedProfile fetched, FetchProfile(api, path, output.view()));
  SONDE_TRY(output.Write(fetched.profile, title));
  return fetched.complete;
}

}  // namespace sonde
