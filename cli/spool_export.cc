#include "cli/spool_export.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "agent/spool/export_mark.h"
#include "agent/storage.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/output.h"
#include "schema/bundle.h"

namespace sonde {
namespace {

namespace fs = std::filesystem;

Result<BundleHead> HeadOf(const std::string& data, Spool& spool) {
  SONDE_ASSIGN(const Identity identity, ReadIdentity(data + "/identity"));
  if (identity.duplicate) {
    return Fail(
        "another copy of {} has its identity, so its windows cannot be told from that one's", data);
  }
  const Result<link::Hello> described = ReadDescription(data);
  if (!described) {
    PrintMessage("using the host's name and no labels: " + described.error().message);
  }
  link::Hello hello = described ? *described : link::Hello();
  utsname host{};
  uname(&host);
  if (hello.name.empty()) hello.name = host.nodename;
  hello.release = Version();
  hello.hostname = host.nodename;
  hello.kernel = host.release;
  hello.architecture = host.machine;
  hello.notices = spool.Notices();
  // One moment on both clocks, by which the controller places the windows of this boot.
  hello.boot_id = BootId();
  hello.boot_time = BootNow();
  hello.wall_time = WallNow();
  return BundleHead{HashSecret(identity.token.secret), std::move(hello)};
}

// Many short reads, since a long one would keep a running agent's journal from shrinking.
Result<ExportCounts> WriteBundle(Spool& spool, const BundleHead& head, bool all, int fd,
                                 ExportMark& mark) {
  SONDE_ASSIGN(BundleWriter writer, BundleWriter::Start(fd, head));
  // Before the windows, so that a run shown as finished gets no more of them.
  SONDE_ASSIGN(std::vector<link::RunReport> reports, spool.UndeliveredReports(all));
  ExportCounts counts;
  for (link::RunReport& report : reports) {
    for (link::UploadId last;; ++counts.windows) {
      SONDE_ASSIGN(std::optional<link::Chunk> window, spool.NextOfRun(report.session, last, all));
      if (!window) break;
      last = window->id;
      mark.Set(report.session, last);
      SONDE_TRY(writer.AddWindow(*std::move(window)));
    }
    // The agent may have evicted some meanwhile.
    SONDE_ASSIGN(const std::optional<StoredRun> now, spool.FindRun(report.session));
    if (now) report.loss = now->report.loss;
    SONDE_TRY(writer.AddReport(report));
    ++counts.runs;
    if (report.phase != link::RunPhase::kFinished) ++counts.unended_runs;
  }
  SONDE_TRY(writer.Finish());
  return counts;
}

Result<ExportCounts> WriteFile(const std::string& path,
                               const std::function<Result<ExportCounts>(int)>& write) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    const UniqueFd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!fd) return FailWithErrno("cannot open it");
    return write(fd.get());
  }
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return SystemError(error.value(), "cannot find it");
  const fs::path temporary = target.parent_path() / (".sonde-" + ToHex(RandomBytes(8)));
  const UniqueFd fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) return FailWithErrno("cannot create it");
  Result<ExportCounts> counts = write(fd.get());
  if (counts && (fsync(fd.get()) != 0 || rename(temporary.c_str(), target.c_str()) != 0)) {
    counts = FailWithErrno("cannot complete it");
  }
  if (!counts) unlink(temporary.c_str());
  return counts;
}

}  // namespace

Result<Spool> InspectSpool(const std::string& data) {
  const std::string path = data + "/spool.db";
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    return Fail("{} has no spool; --data must be the data folder of a sonde-agent", Quote(data));
  }
  Result<Spool> spool = Spool::Inspect(path);
  if (spool || spool.error().kind != ErrorKind::kInvalid) return spool;
  return Fail("the spool is damaged, and the agent will set it aside: {}", spool.error().message);
}

Result<ExportCounts> ExportSpool(const std::string& data, const std::string& path, bool all) {
  SONDE_ASSIGN(Spool spool, InspectSpool(data));
  SONDE_ASSIGN(const BundleHead head, HeadOf(data, spool));
  ExportMark mark;
  const auto write = [&](int fd) { return WriteBundle(spool, head, all, fd, mark); };
  const auto marked = [&](Result<ExportCounts> counts) {
    if (const Status stored = counts ? mark.Write(data + "/spool.db") : Status(); !stored) {
      PrintMessage("the agent will count these windows as lost when it drops them: " +
                   stored.error().message);
    }
    return counts;
  };
  if (path == "-") {
    if (isatty(STDOUT_FILENO) != 0)
      return Fail(ErrorKind::kInvalid, "a bundle is binary; give -o FILE");
    return marked(write(STDOUT_FILENO));
  }
  for (const char* own : {"/spool.db", "/spool.db-wal", "/spool.db-shm", "/identity"}) {
    if (std::error_code ignored; fs::equivalent(path, data + own, ignored)) {
      return Fail(ErrorKind::kInvalid, "{} is the agent's own file; choose another -o",
                  Quote(path));
    }
  }
  return marked(WriteFile(path, write).Within("cannot export to " + Quote(path)));
}

}  // namespace sonde
