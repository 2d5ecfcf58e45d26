#include "console/profile_page.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "base/text.h"
#include "console/assets.h"
#include "profile/bounded_tree.h"
#include "profile/filter.h"
#include "profile/saturating.h"
#include "profile/top.h"
#include "profile/tree_json.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

// The most that a node of `profile` can lack.
int64_t MostHidden(const Profile& profile) {
  return profile.dropped.empty() ? profile.TruncatedWeight() : profile.NodeUncertainty();
}

void WidenAll(BoundedTree& bounded, int64_t amount) {
  for (PathId path = 0; path < bounded.slack.size(); ++path) {
    if (!bounded.tree.paths[path].is_other) AddSaturating(bounded.slack[path], amount);
  }
}

// "tree" and "inverted", as members of an object.
Result<std::string> TreesJson(Profile sum, std::optional<NodeBounds> bounds, View view) {
  // A call site has taken away the [other]s above it, so only the file's own bound is left.
  const int64_t most_hidden = bounds || view.call_site.empty() ? 0 : MostHidden(sum);
  if (!bounds) {
    bounds.emplace();
    if (view.call_site.empty()) bounds->AddFile(sum, sum.default_value);
  }
  std::string upright;
  int64_t above_call_site = 0;
  {
    view.invert = false;
    SONDE_ASSIGN(BoundedTree bounded, BoundTree(sum, *std::move(bounds), view));
    WidenAll(bounded, most_hidden);
    if (!view.call_site.empty()) above_call_site = bounded.slack[kRootPath];
    SONDE_ASSIGN(upright, TreeJson(bounded.shown, bounded.tree, bounded.slack, view.by));
  }
  view.invert = true;
  SONDE_ASSIGN(BoundedTree bounded, BoundTree(std::move(sum), {}, view));
  WidenAll(bounded, above_call_site);
  SONDE_ASSIGN(const std::string inverted,
               TreeJson(bounded.shown, bounded.tree, bounded.slack, view.by));
  return fmt::format(R"("tree":{},"inverted":{})", Trim(upright), Trim(inverted));
}

Result<std::string> TableJson(const Profile& sum, const View& view) {
  SONDE_ASSIGN(const Top top, ComputeTop(sum, view.Rest()));
  return TopJson(top);
}

// Whoever is sent the file must see that it shows only a part.
std::string WithFilters(std::string_view title, const View& view) {
  std::vector<std::string> filters;
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) filters.push_back(fmt::format("{} {}", name, text));
  };
  if (!view.where.MatchesEverything()) add("where", view.where.text());
  add("call site", FormatCallSite(view.call_site));
  if (!view.focus.empty()) add("focus", view.focus.text());
  if (!view.ignore.empty()) add("ignore", view.ignore.text());
  if (!view.hide.empty()) add("hide", view.hide.text());
  if (filters.empty()) return std::string(title);
  return fmt::format("{} ({})", title, fmt::join(filters, "; "));
}

// Only `<` can end a script or open a comment in it, and JSON has it only in strings.
std::string ForScript(std::string_view json) {
  return fmt::format("{}", fmt::join(Split(json, '<'), "\\u003c"));
}

std::string ForHtml(std::string_view text) {
  std::string html;
  for (const char byte : Printable(text)) {
    if (byte == '<' || byte == '&') {
      html += byte == '<' ? "&lt;" : "&amp;";
    } else {
      html += byte;
    }
  }
  return html;
}

// As a content security policy names an inline script or style.
std::string HashSource(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::array<char, 2 * SHA256_DIGEST_LENGTH> base64{};
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()), digest.data(), digest.size());
  return fmt::format("'sha256-{}'", base64.data());
}

constexpr std::string_view kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<div id="app"></div>
<noscript>This profile needs JavaScript. Open the file in a browser, not in a preview.</noscript>
<script type="application/json" id="profile">{data}</script>
<script>{script}</script>
</body>
</html>
)";

}  // namespace

Result<std::string> ProfilePage(Profile sum, std::optional<NodeBounds> bounds, View view,
                                std::string_view title) {
  if (view.max_nodes == 0) view.max_nodes = kDefaultPageNodes;
  if (!view.value.empty()) {
    SONDE_ASSIGN(sum.default_value, sum.FindValue(view.value));
  }
  const std::string heading = WithFilters(title, view);
  SONDE_ASSIGN(const std::string top, TableJson(sum, view));
  SONDE_ASSIGN(const std::string trees, TreesJson(std::move(sum), std::move(bounds), view));
  const std::string data =
      ForScript(fmt::format(R"({{"title":{},"invert":{},{},"top":{}}})", JsonString(heading),
                            view.invert, trees, Trim(top)));
  const std::string_view script = ConsoleAsset("viewer.js");
  const std::string_view style = ConsoleAsset("viewer.css");
  const std::string policy = fmt::format(
      "default-src 'none'; script-src {}; style-src {}; img-src data:; base-uri 'none'; "
      "form-action 'none'",
      HashSource(script), HashSource(style));
  return fmt::format(kPage, fmt::arg("policy", policy), fmt::arg("title", ForHtml(heading)),
                     fmt::arg("style", style), fmt::arg("data", data), fmt::arg("script", script));
}

}  // namespace sonde
