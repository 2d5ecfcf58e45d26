#include "controller/store/refinement_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

class SqliteRefinementStore final : public RefinementStore {
 public:
  explicit SqliteRefinementStore(SqliteConnection& db) : db_(db) {}

 private:
  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<RefinementStore> MakeSqliteRefinementStore(SqliteConnection& db) {
  return std::make_unique<SqliteRefinementStore>(db);
}

}  // namespace sonde
