#include "controller/store/sqlite_store.h"

#include "controller/store/credential_store.h"
#include "controller/store/fleet_store.h"
#include "controller/store/maintenance_store.h"
#include "controller/store/migrations.h"
#include "controller/store/plan_store.h"
#include "controller/store/refinement_store.h"
#include "controller/store/session_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"
#include "controller/store/window_store.h"

namespace sonde {
namespace {

class SqliteStore final : public Store {
 public:
  SqliteStore(Database database, const std::string& path) : db_(std::move(database), path) {}

  CredentialStore& credentials() override { return *credentials_; }
  FleetStore& fleet() override { return *fleet_; }
  SessionStore& sessions() override { return *sessions_; }
  WindowStore& windows() override { return *windows_; }
  PlanStore& plans() override { return *plans_; }
  RefinementStore& refinements() override { return *refinements_; }
  MaintenanceStore& maintenance() override { return *maintenance_; }

 private:
  SqliteConnection db_;
  const std::unique_ptr<CredentialStore> credentials_ = MakeSqliteCredentialStore(db_);
  const std::unique_ptr<FleetStore> fleet_ = MakeSqliteFleetStore(db_);
  const std::unique_ptr<SessionStore> sessions_ = MakeSqliteSessionStore(db_);
  const std::unique_ptr<WindowStore> windows_ = MakeSqliteWindowStore(db_, *sessions_);
  const std::unique_ptr<PlanStore> plans_ = MakeSqlitePlanStore(db_);
  const std::unique_ptr<RefinementStore> refinements_ = MakeSqliteRefinementStore(db_);
  const std::unique_ptr<MaintenanceStore> maintenance_ = MakeSqliteMaintenanceStore(db_);
};

}  // namespace

Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path,
                                               const SqliteStoreOptions& options) {
  SONDE_ASSIGN(Database database, Database::Open(path));
  if (!options.sync) SONDE_TRY(database.ExecuteScript("PRAGMA synchronous=OFF"));
  // Else the journal stays as large as its busiest moment made it.
  SONDE_TRY(database.ExecuteScript("PRAGMA journal_size_limit=8388608"));
  SONDE_TRY(database.Migrate(kStoreApplicationId, StoreMigrations()).Within("cannot use " + path));
  return std::make_unique<SqliteStore>(std::move(database), path);
}

}  // namespace sonde
