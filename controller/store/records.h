// What the controller keeps. Times are on the controller's clock.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace sonde {

// From viewer up, each may do all that those before it may. An agent's token only enrols.
enum class Role { kAgent, kViewer, kOperator, kAdmin };

enum class RunState {
  kPending,
  kRunning,
  kUploading,
  // A run in one of these has ended.
  kDone,
  kCancelled,
  kSkipped,
  kFailed,
  kExpired,
};

// The API and the database both use these names.
std::string_view NameOf(Role role);
std::string_view NameOf(RunState state);
std::optional<Role> ParseRole(std::string_view name);
std::optional<RunState> ParseRunState(std::string_view name);

inline bool HasEnded(RunState state) { return state >= RunState::kDone; }

using AgentLabels = std::map<std::string, std::string>;

struct TokenRecord {
  std::string id;
  std::string secret_hash;
  Role role = Role::kViewer;
  std::string name;
  WallTime created;

  bool operator==(const TokenRecord&) const = default;
};

// What an agent says of itself on each connection.
struct AgentFacts {
  std::string name;
  AgentLabels labels;
  std::string release;
  std::string hostname;
  std::string kernel;
  std::string architecture;
  std::vector<std::string> samplers;
  std::vector<std::string> notices;
  bool embedded = false;  // Inside a program, and so ephemeral.
  bool leftover = false;  // Its process has ended, and another connects to upload what it left.
  bool durable = true;
  std::string boot_id;
  std::string process;  // Names an embedded agent's process.

  bool operator==(const AgentFacts&) const = default;
};

struct Presence {
  bool online = false;
  WallTime since;  // When it last connected or disconnected.

  bool operator==(const Presence&) const = default;
};

struct AgentRecord {
  int64_t position = 0;  // Given by the store; rises with each enrolment.
  std::string id;
  AgentFacts facts;
  WallTime enrolled;
  Presence presence;
};

// An agent's arrival on one connection.
struct Arrival {
  std::string secret_hash;
  // Only when it comes with a join token: that token's id, and the id for the agent if it is new.
  std::string join_token_id;
  std::string new_id;
  std::string connection;  // Unique.
  AgentFacts facts;
  std::string boot_id;
  WallTime booted;  // When its boot clock read zero.
  WallTime now;
};

// What was asked for, in the words of the API.
struct SessionRequest {
  std::optional<std::string> agents;
  std::string target = "all";  // all, pid, name or cgroup
  std::string target_value;
  std::string kind = "cpu";
  std::string event;
  std::string sampler = "auto";
  std::string stacks = "both";
  int64_t hz = 99;
  Duration duration = std::chrono::seconds(10);
  int64_t upload_nodes = 8192;
  std::optional<Duration> expires;

  bool operator==(const SessionRequest&) const = default;
};

struct SessionRecord {
  int64_t position = 0;  // Given by the store; rises with each session.
  std::string id;
  SessionRequest request;
  WallTime created;
  std::string created_by;  // A token's id.
  std::optional<std::string> idempotency_key;
  bool cancelled = false;
};

// The part of a run that changes.
struct RunProgress {
  RunState state = RunState::kPending;
  std::string reason;
  std::optional<WallTime> started;  // When the agent was first heard to have it.
  // The agent has no more to say. A run can end without that, when we stop waiting for the agent.
  bool finished = false;
  std::optional<bool> matched;  // Whether the target covered a process, once that is known.
  std::string sampler;
  int64_t windows_recorded = 0;
  int64_t windows_committed = 0;
  // The quality of the committed windows: an encoded profile without stacks, and the one figure
  // that a profile derives from its stacks.
  std::string summary;
  int64_t truncated = 0;
  Duration covered{0};  // The length of the committed windows.
  // The processes of RunRecord::embedded_peers that it has sampled, each with its `pid` label.
  std::map<std::string, std::string> overlaps;

  bool operator==(const RunProgress&) const = default;
};

struct RunRecord {
  std::string agent_id;
  // As they were when the session began, so that its result never changes.
  std::string agent_name;
  AgentLabels agent_labels;
  RunProgress progress;
  Presence presence;  // The agent's, when the run was read.
  bool embedded = false;
  std::string process;  // If it is embedded.
  // For a daemon, the processes of the session's embedded agents on its host.
  std::vector<std::string> embedded_peers;
};

struct Session {
  SessionRecord record;
  std::vector<RunRecord> runs;  // By agent name.
};

struct SessionRun {
  SessionRecord session;
  RunRecord run;
};

struct WindowId {
  std::string agent_id;
  int64_t epoch = 0;
  int64_t sequence = 0;

  bool operator==(const WindowId&) const = default;
};

struct WindowRecord {
  WindowId id;
  std::string session_id;
  WallTime start;
  WallTime end;
  bool estimated = false;  // Its boot never connected, so the times are a guess.

  bool operator==(const WindowRecord&) const = default;
};

}  // namespace sonde
