#include "cli/spool_import.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/unique_fd.h"
#include "schema/bundle.h"
#include "schema/link_batch.h"

namespace sonde {
namespace {

// A batch is sent once it holds this much, and no chunk in it is larger.
constexpr size_t kBatchBytes = size_t{512} << 10;
constexpr size_t kBatchMessages = 64;
constexpr int kMaxSetbacks = 3;

class Importer {
 public:
  Importer(const ApiClient& api, BundleHead head) : api_(api), head_(std::move(head)) {}

  Status Add(link::Message message) {
    if (auto* window = std::get_if<link::Chunk>(&message)) {
      if (window->size > kBatchBytes) return SendInPieces(*window, 0);
      bytes_ += link::Encode(message).size();
      windows_.push_back(std::move(message));
    } else {
      outcome_.sessions.insert(std::get<link::RunReport>(message).session);
      bytes_ += link::Encode(message).size();
      reports_.push_back(std::move(message));
    }
    const bool full = bytes_ >= kBatchBytes || windows_.size() + reports_.size() >= kBatchMessages;
    return full ? Flush() : Status();
  }

  // The reports go apart, because one that came before a window of its run would count it as lost.
  Status Flush() {
    if (!windows_.empty()) {
      SONDE_ASSIGN(const std::vector<Json> receipts, Post(windows_));
      if (receipts.size() != windows_.size()) return Fail("the controller's answer lacks receipts");
      for (size_t i = 0; i < receipts.size(); ++i) {
        // The device may have sent a part over its link.
        const auto& window = std::get<link::Chunk>(windows_[i]);
        if (!Settles(window, receipts[i]))
          SONDE_TRY(SendInPieces(window, receipts[i]["received"].Integer()));
      }
    }
    SONDE_TRY(Post(std::exchange(reports_, {})));
    windows_.clear();
    bytes_ = 0;
    return {};
  }

  const ImportOutcome& outcome() const { return outcome_; }

 private:
  // Gives the receipts.
  Result<std::vector<Json>> Post(std::vector<link::Message> messages) {
    messages.emplace(messages.begin(), head_.hello);
    SONDE_ASSIGN(const Json answer,
                 api_.PostBytes("/spool-imports",
                                link::EncodeBatch({head_.secret_hash, std::move(messages)})));
    outcome_.agent = answer["name"].Text();
    for (const Json& closed : answer["closed"].Items()) {
      const std::string refusal = closed["refusal"].Text();
      if (!refusal.empty()) outcome_.refusals.emplace(closed["session"].Text(), refusal);
    }
    return answer["receipts"].Items();
  }

  bool Settles(const link::Chunk& window, const Json& receipt) {
    const std::string state = receipt["state"].Text();
    if (state == "committed") {
      ++(receipt["known"].IsTrue() ? outcome_.known : outcome_.added);
    } else if (state == "rejected") {
      ++outcome_.rejected;
      outcome_.refusals.emplace(window.session, receipt["reason"].Text());
    }
    return state == "committed" || state == "rejected";
  }

  Status SendInPieces(const link::Chunk& window, uint64_t offset) {
    link::Chunk piece = window;
    for (int setbacks = 0; setbacks < kMaxSetbacks && offset < window.size;) {
      piece.offset = offset;
      piece.bytes = window.bytes.substr(offset, kBatchBytes);
      SONDE_ASSIGN(const std::vector<Json> receipts, Post({piece}));
      if (receipts.empty()) break;
      if (Settles(window, receipts.front())) return {};
      offset = receipts.front()["received"].Integer();
      if (offset <= piece.offset) ++setbacks;
    }
    return Fail("the controller keeps losing the start of a window; try again");
  }

  const ApiClient& api_;
  const BundleHead head_;
  std::vector<link::Message> windows_;
  std::vector<link::Message> reports_;
  size_t bytes_ = 0;
  ImportOutcome outcome_;
};

// Gives the head.
Result<BundleHead> ReadThrough(int fd, const std::function<Status(link::Message)>& take) {
  if (lseek(fd, 0, SEEK_SET) != 0)
    return Fail("it is read twice, so it must be a file, not a pipe");
  SONDE_ASSIGN(BundleReader reader, BundleReader::Open(fd));
  while (true) {
    SONDE_ASSIGN(std::optional<link::Message> message, reader.Next());
    if (!message) return reader.head();
    SONDE_TRY(take(*std::move(message)));
  }
}

}  // namespace

Result<ImportOutcome> ImportBundle(const ApiClient& api, const std::string& path) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return FailWithErrno("cannot open it");
  SONDE_ASSIGN(BundleHead head,
               ReadThrough(fd.get(), [](const link::Message&) { return Status(); }));
  Importer importer(api, std::move(head));
  SONDE_TRY(ReadThrough(fd.get(),
                        [&](link::Message message) { return importer.Add(std::move(message)); }));
  SONDE_TRY(importer.Flush());
  return importer.outcome();
}

}  // namespace sonde
