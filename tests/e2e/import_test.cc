// Files stored as sessions, through the CLI and through curl.
#include <array>
#include <boost/json/parse.hpp>

#include "profile/builder.h"
#include "profile/formats/format.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

constexpr const char* kFolded = "main;parse 30\nmain;emit 12\n";

// With labels whose keys mean something to a controller or a recorder.
std::string HeapFile() {
  ProfileBuilder builder({{"alloc_space", "bytes"}, {"inuse_space", "bytes", true}});
  const std::array stack = {builder.InternFrame({.name = "main"}),
                            builder.InternFrame({.name = "grow"})};
  builder.AddStack(stack, builder.InternLabels({{"agent", "smith"}, {"pid", "7"}}),
                   std::array<int64_t, 2>{9000, 4096});
  builder.AddStack(std::span(stack).first(1), kNoLabels, std::array<int64_t, 2>{500, 100});
  Profile profile = std::move(builder).Finish();
  profile.default_value = 1;
  return Must(Render(profile, {}, Format::kSonde));
}

struct Importing : Fleet {
  std::string Out(Arguments arguments, const std::string& input = "") const {
    SubprocessOptions options = CliOptions();
    options.input = input;
    arguments.insert(arguments.begin(), Program("sonde"));
    return OutputOf(arguments, options);
  }

  std::string Import(Arguments arguments, const std::string& input = "") const {
    arguments.insert(arguments.begin(), "import");
    const std::string out = Out(std::move(arguments), input);
    REQUIRE(out.size() == 17);  // The id, and nothing else.
    return out.substr(0, 16);
  }

  std::string FoldedOf(const std::string& id, const Arguments& view = {}) const {
    Arguments arguments = {"session", "get", id, "--format", "folded", "-o", "-"};
    arguments.insert(arguments.end(), view.begin(), view.end());
    return Out(arguments);
  }

  size_t Sessions() const { return Get("/sessions").at("sessions").as_array().size(); }

  const std::string heap = directory().Write("heap.sonde", HeapFile());
};

TEST_CASE_METHOD(Importing,
                 "an import is a complete session with the numbers and labels of its file") {
  const std::string id = Import({heap, "--label", R"(release=1,4=\)"});
  const auto session = Get("/sessions/" + id);
  CHECK(TextAt(session, "/state") == "done");
  CHECK(FlagAt(session, "/complete"));
  CHECK(TextAt(session, "/origin/kind") == "import");
  CHECK(TextAt(session, "/origin/name") == "heap.sonde");
  CHECK(IntegerAt(session, "/import/total") == 4196);

  for (const std::string value : {"alloc_space", "inuse_space"}) {
    CHECK(Get(fmt::format("/sessions/{}/top?by=agent,pid&value={}", id, value)) ==
          boost::json::parse(Out({"top", heap, "--json", "--by", "agent,pid", "--value", value})));
  }
  CHECK(FoldedOf(id, {"--where", "agent=smith", "--by", "pid,release"}) ==
        "pid=7;release=1,4=\\;main;grow 4096\n");
  CHECK(FoldedOf(id, {"--where", "release!="}) == "main 100\nmain;grow 4096\n");
  CHECK(IntegerAt(Get("/sessions/" + id + "/tree?call_site=main;grow"), "/total") == 4096);
  CHECK_THAT(Out({"session", "show", id}),
             Has("file heap.sonde") && Has("inuse_space") && Has("release=1,4"));
  CHECK_THAT(Out({"session", "list", "--origin", "import"}), Has(id));
  CHECK(Get("/sessions?origin=request").at("sessions").as_array().empty());
  CHECK(Get("/agents").at("agents").as_array().empty());
  CHECK(TextAt(Get("/audit"), "/audit/0/action") == "session.import");
  CHECK(TextAt(Get("/audit"), "/audit/0/object") == id);

  const Outcome refined = Sonde({"session", "refine", id, "--call-site", "main"});
  CHECK(refined.code == 1);
  CHECK_THAT(refined.err, Has("imported file"));
  KillController();
  StartController();
  CHECK(FoldedOf(id) == "main 100\nmain;grow 4096\n");
}

TEST_CASE_METHOD(Importing, "a cut import keeps its totals and says what it cut") {
  const std::string id = Import({"-", "--max-nodes", "2", "--label", "a=b"}, kFolded);
  CHECK(TextAt(Get("/sessions/" + id), "/origin/name") == "standard input");
  CHECK(FoldedOf(id) == "main;[other] 42\n");
  const auto top = Get("/sessions/" + id + "/top?where=a%3Db");
  CHECK(FlagAt(top, "/exact"));
  CHECK(IntegerAt(top, "/functions/0/self") == 30);
  CHECK(IntegerAt(top, "/quality/truncated") == 42);
}

TEST_CASE_METHOD(Importing, "an import that is repeated with its key is stored once") {
  const auto post = [&](const std::string& query, const std::string& body) {
    return Call({"POST", "/imports" + query, body, {"Idempotency-Key: k"}});
  };
  const ApiReply first = post("?name=a", kFolded);
  REQUIRE(first.status == 201);
  CHECK(post("?name=a", kFolded).Json() == first.Json());
  CHECK(post("?name=a", "main 1\n").status == 409);
  CHECK(post("?name=b", kFolded).status == 409);
  CHECK(post("?name=a&labels=x=y", kFolded).status == 409);
  CHECK(Sessions() == 1);
}

TEST_CASE_METHOD(Importing, "imports are in a query across sessions only when it asks for them") {
  for (const char* team : {"team=a", "team=a", "team=b"}) Import({"-", "--label", team}, kFolded);
  Import({heap, "--label", "team=c"});
  for (const std::string kind : {"cpu", "heap"})
    CHECK(IntegerAt(Get("/top?from=-1h&kind=" + kind), "/total") == 0);
  CHECK(IntegerAt(Get("/top?from=-1h&kind=import&where=team%3Da"), "/total") == 84);
  CHECK(IntegerAt(Get("/top?from=-2h&to=-1h&kind=import"), "/total") == 0);
  CHECK(Call({.path = "/top?from=-1h&kind=import"}).status == 409);
}

TEST_CASE_METHOD(Importing, "a bad import is refused with its cause, and leaves no session") {
  CHECK_THAT(Sonde({"import", heap, "--label", "agent=x"}).err, Has("\"agent\" already"));
  CHECK_THAT(Sonde({"import", heap, "--label", "a=1", "--label", "a=2"}).err, Has("twice"));
  CHECK(Sonde({"import", heap, "--label", "a"}).code == 2);
  CHECK(Sonde({"import", heap, "--name", std::string(300, 'n')}).code == 2);
  for (const std::string& body :
       {std::string(), std::string("main 1\nmain;f x\n"), HeapFile().substr(0, 40)}) {
    const ApiReply reply = Call({"POST", "/imports", body});
    CHECK(reply.status == 400);
    CHECK_THAT(reply.body, Has("cannot read the file"));
  }
  CHECK(Sessions() == 0);
}

TEST_CASE_METHOD(Importing,
                 "a file past the controller's limits is refused, and the CLI takes it") {
  // Only the head is sent, so each answer comes before the body would be read.
  const std::string length = "Content-Length: 33554433";
  CHECK(Call({"POST", "/imports", "x", {length}, ""}).status == 401);
  const ApiReply too_long = Call({"POST", "/imports", "x", {length}});
  CHECK(too_long.status == 413);
  CHECK_THAT(too_long.body, Has("33554432") && Has("sonde import"));

  // 130 MiB of text, in gzip members of 1 MiB.
  std::string block;
  for (int i = 0; i < 1024; ++i) block += std::string(1021, 'f') + " 1\n";
  const std::string member = OutputOf({"gzip", "-c", directory().Write("block", block)});
  std::string packed;
  for (int i = 0; i < 130; ++i) packed += member;
  const ApiReply too_large = Call({"POST", "/imports", packed});
  CHECK(too_large.status / 100 == 4);
  CHECK_THAT(too_large.body, Has("128.00 MiB decompressed") && Has("sonde import"));
  CHECK(Sessions() == 0);
  const std::string id = Import({directory().Write("large.gz", packed)});
  CHECK(IntegerAt(Get("/sessions/" + id + "/top"), "/total") == 130 * 1024);
}

TEST_CASE_METHOD(Importing, "a backup has an import, and retention deletes it") {
  const std::string id = Import({"-"}, kFolded);
  const std::string file = directory() / "backup.db";
  OutputOf({Program("sonde-controller"), "backup", "--data", controller_data(), "-o", file});
  StopController();
  SetControllerOptions({"--retain", "1s"});
  StartController();
  const std::string database = controller_data() + "/controller.db";
  REQUIRE(WaitUntil([&] {
    return Run({"sqlite3", database, "SELECT count(*) FROM imports"}).out == "0\n";
  }));
  CHECK(Sessions() == 0);

  StopController();
  OutputOf({Program("sonde-controller"), "restore", file, "--data", controller_data()});
  SetControllerOptions({});
  StartController();
  CHECK(FoldedOf(id) == "main;emit 12\nmain;parse 30\n");
}

}  // namespace
}  // namespace sonde
