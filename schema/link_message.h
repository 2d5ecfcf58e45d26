// The link between an agent and its controller: the messages, and who sends what when.
//
// Connecting. The agent opens a WebSocket at kLinkPath with "Authorization: Bearer TOKEN", where
// TOKEN is a join token or, once it has enrolled, a token made of its own secret. The controller
// does not upgrade without one: it answers 401 to a token that it does not know, and 403 to a
// revoked agent or a token of another role. Each binary message is one encoded Message.
//
//   agent                                      controller
//   Hello                  first           ->
//                                          <-  Welcome, or a Problem and the end of the link
//                                          <-  Wanted       after Welcome, and when runs change
//   RunReport              per wanted run  ->               after a Wanted, and when it changes
//   Chunk                  one at a time   ->
//                                          <-  Receipt      for each Chunk
//                                          <-  ListProcessesRequest
//   ProcessList                            ->
//
// No message is precious: all state is sent again on each connection, and handling a message twice
// is harmless. A controller that cannot store something just closes the link.
//
// Either end ignores an Unknown message, and a known one that is not meant for it. It answers one
// that does not decode with a Problem (kMalformed), and changes nothing. A Problem is never
// answered. Every string may hold any bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/duration.h"
#include "base/result.h"

namespace sonde::link {

inline constexpr std::string_view kLinkPath = "/api/v1/link";

// Adding a field or a kind of message does not change the version; changing a meaning does.
inline constexpr uint32_t kVersion = 1;

inline constexpr size_t kMaxMessageBytes = size_t{1} << 20;
inline constexpr size_t kChunkBytes = size_t{64} << 10;
inline constexpr uint64_t kMaxUploadBytes = uint64_t{64} << 20;
inline constexpr uint32_t kDefaultUploadNodes = 8192;
inline constexpr uint32_t kMaxUploadNodes = 1U << 20;

// A kind of message from a later release.
struct Unknown {
  bool operator==(const Unknown&) const = default;
};

struct Hello {
  uint32_t version = kVersion;  // The latest that the agent speaks.
  // Only with a join token: the agent's own secret, to be enrolled. A secret that is enrolled
  // already names the same agent again, unless that agent is revoked (kRefused).
  std::string secret;
  std::string name;
  std::map<std::string, std::string> labels;
  std::string release;
  std::string hostname;
  std::string kernel;
  std::string architecture;
  std::vector<std::string> samplers;  // Those that can work there.
  uint64_t epoch = 0;                 // Random for each start of the agent; below 2^63.
  // Time T of this boot was at (the controller's clock when Hello came) - (boot_time - T).
  std::string boot_id;
  BootTime boot_time;
  std::vector<std::string>
      notices;  // For the operator, such as that a damaged spool was set aside.
  // It lives inside the one process that it profiles, and its identity ends with that process.
  bool embedded = false;
  // With `embedded`: text by which a daemon on the same host finds the process. Others only compare
  // it.
  std::string process;
  // With `embedded`: the process has ended, and another is uploading what it left. It takes no
  // runs.
  bool leftover = false;
  bool durable = true;  // Its spool outlives it.

  bool operator==(const Hello&) const = default;
};

// Sent once the enrolment is committed. A newer connection of an agent replaces an older one.
struct Welcome {
  uint32_t version = kVersion;  // To be spoken: the lower of the two ends' latest.
  std::string agent_id;

  bool operator==(const Welcome&) const = default;
};

// One agent's part of a session. The words are those of the API; the agent fails a run that has one
// that it does not know.
struct RunOrder {
  std::string session;         // Its id, which also names the run. Never used twice.
  std::string target = "all";  // all, pid, name or cgroup
  std::string target_value;    // The pid in decimal, the glob or the path.
  std::string kind = "cpu";
  std::string event;
  std::string sampler = "auto";
  std::string stacks = "both";
  uint32_t hz = 99;
  Duration duration = std::chrono::seconds(10);  // From when the agent starts it.
  uint32_t upload_nodes = kDefaultUploadNodes;
  // Stop, or never start. What was recorded is still uploaded and reported.
  bool cancelled = false;
  // The controller has had a report or a window of this run. An agent that does not know the run
  // has lost its spool, and fails the run rather than record it twice.
  bool started = false;
  // The Hello::process of the session's embedded agents on this host. They are recorded like any
  // other process, since those agents may fail; the controller keeps one recording of each.
  std::vector<std::string> embedded;

  bool operator==(const RunOrder&) const = default;
};

// Every run of this agent, cancelled ones included, whose kFinished report the controller has not
// committed. The agent starts those that it never saw, and stops any that is not listed. The
// controller need not send a Wanted only to drop a finished run or to set `started`.
struct Wanted {
  std::vector<RunOrder> runs;

  bool operator==(const Wanted&) const = default;
};

enum class RunPhase : uint8_t {
  kRecording,
  kUploading,  // The recording has ended, and some window awaits its Receipt.
  kFinished,   // Each window is committed or lost. Nothing more will come.
};

enum class RunEnd : uint8_t {
  kNone,  // Still recording.
  kDuration,
  kTargetEnded,
  kCancelled,
  kInterrupted,  // The agent stopped or the host rebooted. Earlier windows are good.
  kFailed,       // Refused by the agent's policy, or the sampler failed. There may be windows.
};

// The whole state of a run, replacing any earlier report. One for a run that is not this agent's,
// or is finished, is ignored.
struct RunReport {
  std::string session;
  RunPhase phase = RunPhase::kRecording;
  RunEnd end = RunEnd::kNone;
  std::string reason;   // For people. Set with kInterrupted and kFailed.
  std::string sampler;  // Empty if none started.
  // Whether the target covered any process. Meaningful with kDuration and kTargetEnded.
  bool matched = false;
  // How many were recorded. At kFinished, those that the controller has not committed are lost.
  uint32_t windows = 0;
  std::string loss;  // Why the agent last dropped a window that was not acknowledged, if it did.
  // Those of RunOrder::embedded that have samples in a window, each with its `pid` label there.
  std::map<std::string, int32_t> overlaps;

  bool operator==(const RunReport&) const = default;
};

// With the agent, (epoch, sequence) is the identity of a window. Both are below 2^63.
struct UploadId {
  uint64_t epoch = 0;
  uint64_t sequence = 0;
  uint32_t cut = 0;  // 0 is the cut that the RunOrder asked for. Others are kept for refining.

  auto operator<=>(const UploadId&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A piece of one upload, which is an encoded profile whose bytes never change. Each piece describes
// the whole, so the controller needs no memory but the bytes so far. It answers with a Receipt:
//   kCommitted  if it has committed this upload, now or earlier;
//   kRejected   if it never will: not this agent's run, too large, or not a profile;
//   kPartial    otherwise, having appended `bytes` only if `offset` is just what it held.
// The bytes so far should outlive the connection, but may be forgotten at any time.
struct Chunk {
  UploadId id;
  std::string session;
  std::string boot_id;  // The boot that `start` and `end` belong to; maybe not the Hello's.
  BootTime start;
  BootTime end;
  WallTime wall_start;  // By the agent's clock: a hint, for a boot that never connected.
  uint64_t size = 0;    // Of the whole upload; never 0.
  uint64_t offset = 0;  // offset + bytes.size() <= size
  std::string bytes;    // Empty to ask how far the upload has come.

  bool operator==(const Chunk&) const = default;
};

struct Receipt {
  enum class State : uint8_t { kPartial, kCommitted, kRejected };

  UploadId id;
  State state = State::kPartial;
  uint64_t received = 0;  // With kPartial: where the next Chunk starts.
  std::string reason;     // With kRejected.

  bool operator==(const Receipt&) const = default;
};

struct ListProcessesRequest {
  uint64_t request = 0;

  bool operator==(const ListProcessesRequest&) const = default;
};

struct Process {
  int32_t pid = 0;
  std::string comm;
  std::string executable;
  Duration cpu_time{0};

  bool operator==(const Process&) const = default;
};

struct ProcessList {
  uint64_t request = 0;
  std::vector<Process> processes;  // By pid.
  uint32_t omitted = 0;            // The least busy are left out when all would not fit a message.

  bool operator==(const ProcessList&) const = default;
};

struct Problem {
  enum class Code : uint8_t {
    kOther,      // The agent logs it and goes on.
    kMalformed,  // Likewise.
    kRefused,    // Revoked, or a Hello that can never be accepted. The agent stops.
  };

  Code code = Code::kOther;
  std::string message;

  bool operator==(const Problem&) const = default;
};

using Message = std::variant<Unknown, Hello, Welcome, Wanted, RunReport, Chunk, Receipt,
                             ListProcessesRequest, ProcessList, Problem>;

std::string Encode(const Message& message);

// Verifies `bytes`, which may be anything, and the ranges stated above. Errors are kInvalid.
Result<Message> Decode(std::string_view bytes);

}  // namespace sonde::link
