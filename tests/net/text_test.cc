#include "net/http.h"
#include "net/token.h"
#include "net/url.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("an address may have a port, a prefix and an IPv6 host") {
  CHECK(Must(ParseUrl("https://example.test")).ToString() == "https://example.test:443");
  CHECK(Must(ParseUrl("http://localhost/")).ToString() == "http://localhost:80");
  CHECK(Must(ParseUrl("https://[::1]")).ToString() == "https://[::1]:443");
  const Url url = Must(ParseUrl("https://[::1]:7420/tools/sonde/"));
  CHECK(url.host == "::1");
  CHECK(url.port == 7420);
  CHECK(url.prefix == "/tools/sonde");
}

TEST_CASE("a malformed address is refused, and a password in it is not repeated") {
  for (const char* text : {"", "host:7420", "ftp://host", "https://", "https://host:0",
                           "https://host:", "https://host:65536", "https://::1", "https://[::1",
                           "https://a b", "https://host/a\r\nb", "https://host?x"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseUrl(text).ok());
  }
  CHECK_THAT(MustFail(ParseUrl("https://me:hunter2@host")), !Has("hunter2"));
}

TEST_CASE("a target is split before it is decoded") {
  const RequestTarget target = Must(ParseTarget("/a/b%2Fc+?where=x%3D1+2&flag&&by="));
  CHECK(target.segments == std::vector<std::string>{"a", "b/c+"});
  CHECK(target.query == HttpFields{{"where", "x=1 2"}, {"flag", ""}, {"by", ""}});
  CHECK(Must(ParseTarget("/")).segments.empty());
  CHECK(PercentEncode("a b&\xff/~") == "a%20b%26%FF%2F~");
  for (const char* text : {"", "a", "/%", "/%4", "/%zz", "/?a=%-1"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseTarget(text).ok());
  }
}

TEST_CASE("a token holds a secret and a pin, and a damaged one is not repeated") {
  const std::string secret(64, 'a');
  const std::string pin(64, '7');
  const std::string text = "sonde1_" + secret + "_" + pin;
  CHECK(FormatToken({secret, pin}) == text);
  CHECK(Must(ParseToken(" " + text + "\r\n")).secret == secret);
  CHECK(Must(ParseToken(text)).pin == pin);
  for (const std::string& bad : {text.substr(1), text + "7", text + "_x", "sonde1_" + secret}) {
    CHECK_THAT(MustFail(ParseToken(bad)), Has("malformed") && !Has("aaaa"));
  }
  CHECK(IsSecret(NewSecret()));
  CHECK(NewSecret() != NewSecret());
  // The first example of FIPS 180.
  CHECK(HashSecret("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("a token that is given in place of its file is not repeated") {
  const std::string token = FormatToken({std::string(64, 'a'), std::string(64, '7')});
  CHECK_THAT(MustFail(ReadTokenFile(token)), Has("file's name") && !Has("aaaa"));
  CHECK_THAT(MustFail(ReadTokenFile("no-such.token")), Has("no-such.token"));
}

TEST_CASE("text stays text in a problem document and in a header") {
  CHECK_THAT(ProblemResponse(400, "a\"b\\\n\xff").body,
             Has("\"detail\":\"a\\\"b\\\\\\u000a\xef\xbf\xbd\"}"));
  CHECK_THAT(SerializeHead(HttpResponse{.headers = {{"Name", "a\r\nOther: b"}}}, true),
             Has("Name: a  Other: b\r\n"));
  CHECK(BearerToken({.headers = {{"authorization", "bearer  x"}}}).value_or("") == "x");
  CHECK_FALSE(BearerToken({.headers = {{"Authorization", "Basic x"}}}).has_value());
}

}  // namespace
}  // namespace sonde
