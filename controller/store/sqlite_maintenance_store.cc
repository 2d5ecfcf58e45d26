#include "controller/store/maintenance_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

class SqliteMaintenanceStore final : public MaintenanceStore {
 public:
  explicit SqliteMaintenanceStore(SqliteConnection& db) : db_(db) {}

  Result<std::optional<WallTime>> Horizon() override {
    return db_.One(ReadTime, "SELECT value FROM settings ", "WHERE name = 'horizon'");
  }

 private:
  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<MaintenanceStore> MakeSqliteMaintenanceStore(SqliteConnection& db) {
  return std::make_unique<SqliteMaintenanceStore>(db);
}

}  // namespace sonde
