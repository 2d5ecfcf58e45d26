// The routes that a page is made of, and the page as a download, on a real server.
#include "base/text.h"
#include "controller/api/router.h"
#include "controller/auth/certificates.h"
#include "controller/sessions/file_import.h"
#include "net/http_client.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// Two windows, of which the first has cut g away.
struct PageRoutesTest : Rig {
  PageRoutesTest() {
    const Profile first = ProfileOf({{"f", 50}, {"g", 7}, {"h", 2}}, {{"tenant", "\"acme\""}});
    agent.Upload(ChunkOf(session, 0, Truncate(first, 3)));
    agent.Upload(ChunkOf(session, 1, ProfileOf({{"g", 30}})));
    agent.Finish(session, 2);
    Must(services.certificates.Load({Must(CreateAuthority()), {"localhost"}}, WallNow()));
    server =
        Must(Server::Start({.listen = "127.0.0.1:0",
                            .tls = [this] { return services.certificates.Current().context; },
                            .admit = [this](const auto& head) { return Admit(services, head); }}));
  }

  HttpResponse Get(const std::string& rest) const {
    const Endpoint to{
        Must(ParseUrl(fmt::format("http://127.0.0.1:{}", server->port()))), {}, token};
    return Must(Fetch(to, {"GET", "/api/v1/sessions/" + session.record.id + rest}));
  }

  std::string Json(const std::string& rest) const { return std::string(Trim(Get(rest).body)); }

  ScriptedAgent agent{*this, "a"};
  Session session = Start();
  std::string token = Must(services.credentials.Issue(Role::kViewer, "", WallNow(), {})).text;
  std::unique_ptr<Server> server;
};

TEST_CASE_METHOD(PageRoutesTest, "a page is a download that holds what the other routes answer") {
  const HttpResponse page = Get("/profile?format=html&by=tenant");
  REQUIRE(page.status == 200);
  CHECK(FindHeader(page.headers, "Content-Disposition") ==
        fmt::format("attachment; filename=\"{}.html\"", session.record.id));
  const size_t start = page.body.find("id=\"profile\">");
  CHECK_THAT(page.body.substr(start, page.body.find("</script>", start) - start),
             Has(fmt::format(R"("tree":{},"inverted":{},"top":{}}})", Json("/tree?by=tenant"),
                             Json("/tree?by=tenant&invert=true"), Json("/top?by=tenant"))));
}

TEST_CASE_METHOD(PageRoutesTest, "an imported sum of cuts does not pass for exact") {
  const std::string file = Get("/profile").body;
  session = Must(ImportFile(*store, {.bytes = file, .name = "sum"}, WallNow()));
  // The root, main, [other], f and g. The true weight of g is 37.
  CHECK_THAT(Json("/tree"),
             Has(R"("exact":false)") && Has(R"("total":[89,89,9,50,30],"upper":[89,89,9,57,37])"));
  CHECK_THAT(Json("/tree?call_site=main%3Bg"), Has(R"("upper":[37,37,37])"));
}

TEST_CASE_METHOD(PageRoutesTest, "labels and the timeline take a selector, but no call site") {
  CHECK_THAT(Json("/labels"), Has(R"({"key":"tenant","values":[{"value":"\"acme\"","total":59}])"));
  CHECK_THAT(Json("/timeline?where=tenant%3D"),
             Has(R"("total":0,"windows":1)") && Has(R"("total":30,"windows":1)"));
  CHECK(Get("/timeline?call_site=main").status == 400);
  CHECK(Get("/labels?value=cpi").status == 400);
}

}  // namespace
}  // namespace sonde
