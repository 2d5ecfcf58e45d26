#include "agent/storage.h"

#include <algorithm>

#include "agent/spool/folder_lock.h"
#include "base/file.h"
#include "base/log.h"

namespace sonde {
namespace {

constexpr int64_t kMemorySpoolBytes = int64_t{8} << 20;

// Not in the spool, so that it outlives a damaged one.
std::string DescriptionPath(const std::string& data) { return data + "/description"; }

void StoreDescription(const AgentOptions& options) {
  const link::Hello hello{
      .name = options.name, .labels = options.labels, .samplers = options.samplers};
  if (const Result<link::Hello> stored = ReadDescription(options.data); stored && *stored == hello)
    return;
  const Status written =
      WriteFileAtomically(DescriptionPath(options.data), link::Encode(hello), 0600);
  if (!written)
    Log(LogLevel::kWarning, "an export may lack this agent's name: {}", written.error().message);
}

Result<Storage> OpenFolder(const AgentOptions& options) {
  SONDE_ASSIGN(UniqueFd lock, LockDataFolder(options.data));
  const std::string path = options.data + "/identity";
  SONDE_ASSIGN(Identity identity, LoadIdentity(path, options.link.join_token));
  SONDE_ASSIGN(Spool spool, Spool::Open(options.data + "/spool.db", options.spool_bytes));
  StoreDescription(options);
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

Result<link::Hello> ReadDescription(const std::string& data) {
  SONDE_ASSIGN(const std::string bytes, ReadFile(DescriptionPath(data), link::kMaxMessageBytes));
  const Result<link::Message> message = link::Decode(bytes);
  if (const auto* hello = message ? std::get_if<link::Hello>(&*message) : nullptr) return *hello;
  return Fail("{} is damaged", DescriptionPath(data));
}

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
