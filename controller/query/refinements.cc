#include "controller/query/refinements.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "controller/sessions/receipts.h"
#include "controller/store/store.h"
#include "profile/encoding.h"
#include "profile/graft.h"

namespace sonde {
namespace {

// So that the orders of one Wanted take a small part of a message.
constexpr size_t kMaxCallSiteBytes = size_t{64} << 10;
constexpr size_t kMaxOrderBytes = size_t{256} << 10;
constexpr int64_t kMaxOrders = 256;
constexpr size_t kMaxReasonBytes = 1024;

// Made from the request, so that a repeat gets the same number, and a controller restored from a
// backup does not give a number to a second meaning. FNV-1a, which must not change.
int64_t CutNumber(const CallSite& call_site, int64_t upload_nodes) {
  std::string text = std::to_string(upload_nodes);
  for (const std::string& name : call_site) text += fmt::format(" {} {}", name.size(), name);
  uint32_t hash = 0x811c9dc5;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x01000193;
  return 1 + hash % (INT32_MAX - 1);
}

Result<std::optional<RefinementRecord>> FindRefinement(Store& store, const std::string& session_id,
                                                       int64_t cut) {
  SONDE_ASSIGN(const auto all, store.refinements().ListRefinements(session_id));
  const auto found = std::ranges::find(all, cut, &RefinementRecord::cut);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

Status CheckUpload(std::string_view window, const CallSite& call_site, std::string_view bytes) {
  SONDE_ASSIGN(const Profile first,
               DecodeProfile(window, kMaxUploadBytes).Within("its window is unreadable"));
  SONDE_ASSIGN(Profile profile, DecodeProfile(bytes, kMaxUploadBytes));
  return CheckRefinement(first, {call_site, std::move(profile)});
}

}  // namespace

Result<RefinementRecord> RequestRefinement(Store& store, const Session& session,
                                           std::string_view call_site, int64_t upload_nodes,
                                           WallTime now) {
  if (session.record.origin.kind == kImported) {
    return Fail(ErrorKind::kConflict,
                "session {} is an imported file, so no agent has more detail of it; to zoom in, "
                "view it with a call site",
                session.record.id);
  }
  if (call_site.size() > kMaxCallSiteBytes) {
    return Fail(ErrorKind::kInvalid, "a call site may have up to {} bytes", kMaxCallSiteBytes);
  }
  SONDE_ASSIGN(const CallSite names, ParseCallSite(call_site));
  if (names.back() == "[other]") {
    return Fail(ErrorKind::kInvalid, "to see what is in an [other], refine the function above it");
  }
  if (upload_nodes <= std::ssize(names) || upload_nodes > link::kMaxUploadNodes) {
    return Fail(ErrorKind::kInvalid,
                "\"upload_nodes\" must be from {} to {}, as the call site's own functions count",
                names.size() + 1, link::kMaxUploadNodes);
  }
  const std::string& id = session.record.id;
  const int64_t cut = CutNumber(names, upload_nodes);
  SONDE_TRY(store.refinements().AddRefinement({id, cut, names, upload_nodes, now},
                                              kMaxRefinementsPerSession));
  SONDE_ASSIGN(const auto stored, FindRefinement(store, id, cut));
  if (!stored) {
    return Fail(ErrorKind::kLimit, "a session can have {} refinements, and this one has them",
                kMaxRefinementsPerSession);
  }
  if (stored->call_site != names || stored->upload_nodes != upload_nodes) {
    return Fail(ErrorKind::kConflict,
                "another refinement has this one's number; change \"upload_nodes\" by one");
  }
  return *stored;
}

Result<std::vector<link::RefineOrder>> RefinementsFor(Store& store, const std::string& agent_id) {
  constexpr size_t kBytesPerName = 12;  // Its offset, size and padding.
  SONDE_ASSIGN(auto due, store.refinements().ListRefinementsDue(agent_id, kMaxOrders));
  std::vector<link::RefineOrder> orders;
  size_t bytes = 0;
  for (RefinementRecord& refinement : due) {
    for (const std::string& name : refinement.call_site) bytes += kBytesPerName + name.size();
    if (bytes > kMaxOrderBytes && !orders.empty()) break;  // The rest go in a later Wanted.
    orders.push_back({refinement.session_id, static_cast<uint32_t>(refinement.cut),
                      std::move(refinement.call_site),
                      static_cast<uint32_t>(refinement.upload_nodes)});
  }
  return orders;
}

Status OnRefineReport(Store& store, const std::string& agent_id, const link::RefineReport& report) {
  return store.refinements().AddReport(report.session, report.cut, agent_id,
                                       ToValidUtf8(ClipUtf8(report.reason, kMaxReasonBytes)));
}

Result<std::optional<link::Receipt>> ScreenRefinedChunk(Store& store, const std::string& agent_id,
                                                        const link::Chunk& chunk) {
  const WindowId window = WindowOf(agent_id, chunk);
  SONDE_ASSIGN(const bool own, store.refinements().IsWindowOf(window, chunk.session));
  SONDE_ASSIGN(const auto refinement, FindRefinement(store, chunk.session, chunk.id.cut));
  SONDE_ASSIGN(const bool known, store.refinements().HasCut(window, chunk.id.cut));
  std::optional<link::Receipt> answer;
  if (!own || !refinement) {
    answer = Reject(agent_id, chunk, "no such cut was asked for, of a window that the agent sent");
  } else if (known) {
    answer = Committed(chunk);
  }
  return answer;
}

Result<link::Receipt> CommitRefinedUpload(Store& store, const std::string& agent_id,
                                          const link::Chunk& chunk, std::string_view bytes) {
  const WindowId window = WindowOf(agent_id, chunk);
  SONDE_ASSIGN(const auto refinement, FindRefinement(store, chunk.session, chunk.id.cut));
  SONDE_ASSIGN(const auto first, store.windows().ReadWindow(window));
  if (!refinement || !first) return Reject(agent_id, chunk, "its session was deleted");
  if (const Status fits = CheckUpload(*first, refinement->call_site, bytes); !fits) {
    return Reject(agent_id, chunk, fits.error().message);
  }
  SONDE_TRY(store.refinements().AddCut(window, chunk.id.cut, bytes));
  return Committed(chunk);
}

}  // namespace sonde
