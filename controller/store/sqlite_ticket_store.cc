#include "controller/store/sqlite_ticket_store.h"

#include "controller/store/sqlite_connection.h"

namespace sonde {
namespace {

Result<TicketRecord> ReadTicket(const Statement& row) {
  Columns in(row);
  return TicketRecord{in.Text(), in.Time()};
}

}  // namespace

Status SqliteTicketStore::Add(TicketKind kind, std::string_view secret_hash,
                              const TicketRecord& ticket) {
  return db_.Execute("INSERT INTO tickets (secret_hash, kind, token, expires) VALUES (?, ?, ?, ?)",
                     secret_hash, static_cast<int64_t>(kind), ticket.token_id,
                     ToColumn(ticket.expires));
}

Result<std::optional<TicketRecord>> SqliteTicketStore::Find(TicketKind kind,
                                                            std::string_view secret_hash) {
  return db_.One(ReadTicket, "SELECT token, expires FROM tickets ",
                 "WHERE secret_hash = ? AND kind = ?", secret_hash, static_cast<int64_t>(kind));
}

Result<bool> SqliteTicketStore::Remove(TicketKind kind, std::string_view secret_hash) {
  return db_.Changes("DELETE FROM tickets WHERE secret_hash = ? AND kind = ?", secret_hash,
                     static_cast<int64_t>(kind));
}

Status SqliteTicketStore::RemoveExpired(WallTime before) {
  return db_.Execute("DELETE FROM tickets WHERE expires < ?", ToColumn(before));
}

}  // namespace sonde
