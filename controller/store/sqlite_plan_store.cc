#include "controller/store/plan_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

class SqlitePlanStore final : public PlanStore {
 public:
  explicit SqlitePlanStore(SqliteConnection& db) : db_(db) {}

 private:
  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<PlanStore> MakeSqlitePlanStore(SqliteConnection& db) {
  return std::make_unique<SqlitePlanStore>(db);
}

}  // namespace sonde
