// Tickets in SQLite.
#pragma once

#include "controller/store/ticket_store.h"

namespace sonde {

class SqliteConnection;

class SqliteTicketStore final : public TicketStore {
 public:
  explicit SqliteTicketStore(SqliteConnection& db) : db_(db) {}

  Status Add(TicketKind kind, std::string_view secret_hash, const TicketRecord& ticket) override;
  Result<std::optional<TicketRecord>> Find(TicketKind kind, std::string_view secret_hash) override;
  Result<bool> Remove(TicketKind kind, std::string_view secret_hash) override;
  Status RemoveExpired(WallTime before) override;

 private:
  SqliteConnection& db_;
};

}  // namespace sonde
