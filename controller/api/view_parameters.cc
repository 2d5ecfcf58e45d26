#include "controller/api/view_parameters.h"

#include "base/text.h"

namespace sonde {

std::vector<Parameter> ViewParameters() {
  return {{"where", "string", "Keeps the samples that match this selector"},
          {"by", "string", "Label keys to group by, separated by commas"},
          {"call_site", "string", "Keeps the stacks that start with these functions: a;b;c"},
          {"focus", "string", "Keeps the stacks with a function that matches this regex"},
          {"ignore", "string", "Leaves out the stacks with a function that matches this regex"},
          {"hide", "string", "Takes the functions that match this regex out of the stacks"},
          {"invert", "boolean", "Turns the tree over, so that callers are children"},
          {"max_nodes", "integer", "Cuts the tree to this many nodes"},
          {"value", "string", "The value to show, such as samples"}};
}

Result<View> ViewOf(const Call& call) {
  // With the copies that a cut and an answer make, these take less than a query's sum may.
  constexpr size_t kMaxInvertedNodes = 4'000'000;
  const std::string invert = call.Query("invert").value_or("false");
  if (invert != "true" && invert != "false") {
    return Fail(ErrorKind::kInvalid, "\"invert\" must be true or false, not {}", Quote(invert));
  }
  const ViewText text{.where = call.Query("where"),
                      .by = call.Query("by"),
                      .call_site = call.Query("call_site"),
                      .max_nodes = call.Query("max_nodes"),
                      .value = call.Query("value"),
                      .focus = call.Query("focus"),
                      .ignore = call.Query("ignore"),
                      .hide = call.Query("hide"),
                      .invert = invert == "true"};
  SONDE_ASSIGN(View view, View::Parse(text, "the parameter "));
  view.max_inverted_nodes = kMaxInvertedNodes;
  return view;
}

}  // namespace sonde
