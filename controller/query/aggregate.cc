#include "controller/query/aggregate.h"

#include "controller/query/imports.h"
#include "controller/query/window_sum.h"
#include "controller/sessions/state.h"

namespace sonde {
namespace {

Result<QueryResult> SumRuns(Store& store, const Session& session, const Query& query,
                            WindowTally* tally) {
  const Verdict verdict = Judge(session);
  if (verdict.failed) {
    return Fail(ErrorKind::kConflict, "session {} has no result: {}", session.record.id,
                verdict.reason);
  }
  WindowSum sum(store, query, tally);
  const std::vector<RunPart> parts = PartsOf(session, query.view.where);
  for (const RunPart& part : parts) SONDE_TRY(sum.AddAgent({&part, 1}));
  const bool out_of_range = sum.windows() == 0 && (query.range.from != WallTime::min() ||
                                                   query.range.to != WallTime::max());
  QueryResult result = std::move(sum).Finish();
  std::set<std::string>& notes = result.profile.quality.notes;
  if (parts.empty()) {
    notes.insert("no agent of the session matches " + query.view.where.text());
  } else if (out_of_range) {
    notes.insert("the session has no window in that range of time");
  }
  if (!verdict.complete) {
    result.complete = false;
    notes.insert(fmt::format("session {} is not complete: {}", session.record.id, verdict.reason));
  }
  return result;
}

}  // namespace

Result<QueryResult> QuerySession(Store& store, const Session& session, const Query& query) {
  if (session.record.origin.kind == kImported) return QueryImport(store, session, query);
  return SumRuns(store, session, query, nullptr);
}

Result<QueryResult> TallySession(Store& store, const Session& session, const Query& query,
                                 WindowTally& tally) {
  if (session.record.origin.kind != kImported) return SumRuns(store, session, query, &tally);
  SONDE_ASSIGN(QueryResult result, QueryImport(store, session, query));
  if (const WallTime time = session.record.created; query.range.Holds(time, time)) {
    tally.Add({.start = time, .end = time}, result.profile, false);
  }
  result.profile = {.quality = {.notes = result.profile.quality.notes}};
  return result;
}

}  // namespace sonde
