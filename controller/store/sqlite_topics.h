// The topics of the SQLite store. Each has its own source, and must not outlive its arguments.
#pragma once

#include <memory>

#include "controller/store/store.h"

namespace sonde {

class SqliteConnection;

std::unique_ptr<CredentialStore> MakeSqliteCredentialStore(SqliteConnection& db);
std::unique_ptr<FleetStore> MakeSqliteFleetStore(SqliteConnection& db);
std::unique_ptr<SessionStore> MakeSqliteSessionStore(SqliteConnection& db);
std::unique_ptr<WindowStore> MakeSqliteWindowStore(SqliteConnection& db, SessionStore& sessions);
std::unique_ptr<PlanStore> MakeSqlitePlanStore(SqliteConnection& db);
std::unique_ptr<RefinementStore> MakeSqliteRefinementStore(SqliteConnection& db);
std::unique_ptr<MaintenanceStore> MakeSqliteMaintenanceStore(SqliteConnection& db);

}  // namespace sonde
