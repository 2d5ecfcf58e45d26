// A controller's parts on a real SQLite file, and agents whose every message a test chooses.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controller/api/services.h"
#include "controller/auth/credentials.h"
#include "controller/fleet/registry.h"
#include "controller/sessions/sessions.h"
#include "controller/sessions/uploads.h"
#include "net/server.h"
#include "profile/profile.h"
#include "profile/selector.h"
#include "tests/support/files.h"

namespace sonde {

struct Rig {
  Rig();

  Session Start(const SessionRequest& request = {.agents = "*"});
  Session Find(const Session& session);

  TemporaryDirectory directory;
  std::unique_ptr<Store> store;
  Services services;
};

// Collects what the controller sends.
struct Inbox final : WebSocketPeer {
  void Send(std::string message) override;
  void Close() override { closed = true; }

  template <typename T>
  T Last() const {
    for (auto message = messages.rbegin(); message != messages.rend(); ++message) {
      if (const T* found = std::get_if<T>(&*message)) return *found;
    }
    throw std::bad_variant_access();
  }

  std::vector<link::Message> messages;
  bool closed = false;
};

// Joins on construction, with a secret made from its name, and disconnects on destruction.
struct ScriptedAgent {
  ScriptedAgent(Rig& rig, const std::string& name, const AgentLabels& labels = {},
                link::Hello hello = {});
  ScriptedAgent(const ScriptedAgent&) = delete;
  ScriptedAgent& operator=(const ScriptedAgent&) = delete;
  ~ScriptedAgent() { handler->OnClose(); }

  void Say(const link::Message& message) const;
  link::Receipt Upload(const link::Chunk& chunk) const;
  void Finish(const Session& session, uint32_t windows) const;

  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
  std::shared_ptr<WebSocketHandler> handler;
};

// The samples of a session's result that match `where`.
Result<Profile> Aggregate(Store& store, const Session& session, const Selector& where);

// main calls each function, which takes that many nanoseconds in one sample.
Profile ProfileOf(const std::map<std::string, int64_t>& weights, const Labels& labels = {});

// All of a window in one chunk.
link::Chunk ChunkOf(const Session& session, uint64_t sequence, const Profile& profile);

}  // namespace sonde
