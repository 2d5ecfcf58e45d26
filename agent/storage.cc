#include "agent/storage.h"

#include <algorithm>

#include "agent/spool/folder_lock.h"
#include "base/log.h"

namespace sonde {
namespace {

constexpr int64_t kMemorySpoolBytes = int64_t{8} << 20;

Result<Storage> OpenFolder(const AgentOptions& options) {
  SONDE_ASSIGN(UniqueFd lock, LockDataFolder(options.data));
  const std::string path = options.data + "/identity";
  SONDE_ASSIGN(Identity identity, LoadIdentity(path, options.link.join_token));
  SONDE_ASSIGN(Spool spool, Spool::Open(options.data + "/spool.db", options.spool_bytes));
  return Storage{std::move(lock), nullptr, path, std::move(identity), std::move(spool)};
}

Result<Storage> OpenSlot(const AgentOptions& options) {
  if (options.data.empty()) return Fail("it has no data folder");
  SONDE_ASSIGN(std::unique_ptr<Slot> slot, Slot::Create(options.data));
  const std::string path = slot->identity_path();
  Result<Identity> identity = LoadIdentity(path, options.link.join_token);
  Result<Spool> spool = identity ? slot->OpenSpool(options.spool_bytes) : identity.error();
  if (!spool) {
    slot->Remove();
    return spool.error();
  }
  return Storage{{}, std::move(slot), path, *std::move(identity), *std::move(spool)};
}

}  // namespace

Result<Storage> OpenStorage(const AgentOptions& options) {
  if (!options.embedded) return OpenFolder(options);
  if (!options.link.join_token) {
    return Fail(ErrorKind::kInvalid,
                "a join token is needed, such as the controller's agent.token");
  }
  Result<Storage> durable = OpenSlot(options);
  if (durable) return durable;
  const std::string why = "the spool is in memory and is not durable: " + durable.error().message;
  Log(options.data.empty() ? LogLevel::kInfo : LogLevel::kWarning, "{}", why);
  SONDE_ASSIGN(Identity identity, LoadIdentity("", options.link.join_token));
  SONDE_ASSIGN(Spool spool,
               Spool::Open(":memory:", std::min(options.spool_bytes, kMemorySpoolBytes)));
  return Storage{{}, nullptr, "", std::move(identity), std::move(spool), why};
}

}  // namespace sonde
