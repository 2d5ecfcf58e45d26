// Bad clients of a real controller that has little memory to spare.
#include <sys/resource.h>

#include <list>

#include "base/file.h"
#include "net/token.h"
#include "profile/encoding.h"
#include "schema/link_message.h"
#include "tests/e2e/raw_client.h"
#include "tests/support/blocking_web_socket.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::string_literals;

constexpr size_t kMiB = size_t{1} << 20;

class CappedFleet : public Fleet {
 public:
  explicit CappedFleet(Arguments options = {}) : Fleet(std::move(options)) {
    // A sanitizer maps far more than the program uses.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    const std::string status = Must(ReadFile(fmt::format("/proc/{}/status", controller().pid())));
    const rlim_t cap = std::stoul(status.substr(status.find("VmData:") + 7)) * 1024 + 256 * kMiB;
    const rlimit limit{cap, cap};
    REQUIRE(prlimit(controller().pid(), RLIMIT_DATA, &limit, nullptr) == 0);
#endif
  }

  void CheckServes() {
    CHECK_THAT(RawClient(*this, RequestHead("GET /api/v1/agents", admin_token())).Await("\r\n"),
               Has("200 OK"));
    CHECK_THAT(controller().Err(), !Has("alloc"));
  }

  std::string Post(size_t length, const std::string& more = "") const {
    return RequestHead("POST /api/v1/sessions", admin_token(),
                       fmt::format("Content-Length: {}\r\n{}", length, more));
  }
};

// The head of a client's binary frame, whose mask changes nothing.
std::string FrameHead(uint64_t size, char first = '\x82') {
  const int bytes = size < 126 ? 0 : size < 65536 ? 2 : 8;
  std::string head{first, static_cast<char>(0x80 | (bytes == 0 ? size : bytes == 2 ? 126 : 127))};
  for (int i = bytes - 1; i >= 0; --i) head += static_cast<char>(size >> (8 * i));
  return head + std::string(4, '\0');
}

std::string Hello() {
  return link::Encode(link::Hello{.secret = NewSecret(), .name = "bad", .boot_id = "boot"});
}

// A window whose zstd frame, of 32 KiB, holds 1 GiB of zeros. `header` follows the frame's magic.
std::string Bomb(const std::string& header) {
  const std::string real = Must(EncodeProfile(Profile()));
  std::string bomb = real.substr(0, real.find("\x28\xb5\x2f\xfd") + 4) + header;
  for (int i = 1; i < 8192; ++i) bomb += "\x02\x00\x10\x00"s;
  return bomb + "\x03\x00\x10\x00"s;
}

template <typename T>
T Next(BlockingWebSocket& socket) {
  while (true) {
    link::Message message = Must(link::Decode(socket.Receive().value()));
    if (T* wanted = std::get_if<T>(&message)) return std::move(*wanted);
  }
}

TEST_CASE_METHOD(CappedFleet, "an oversized or deeply nested request is refused by its limit") {
  const auto answer = [&](const std::string& bytes) { return RawClient(*this, bytes).Await("}"); };
  CHECK_THAT(answer("GET /" + std::string(kMiB, 'a')), Has(" 431 ") && Has("16384"));
  CHECK_THAT(answer(Post(size_t{1} << 40)), Has(" 413 ") && Has("1048576"));
  CHECK_THAT(
      answer(RequestHead("POST /api/v1/sessions", admin_token(), "Transfer-Encoding: chunked\r\n") +
             "fffffffff\r\n" + std::string(2 * kMiB, ' ')),
      Has(" 413 "));
  CHECK_THAT(answer(Post(kMiB) + std::string(kMiB, '[')), Has(" 400 ") && Has("32 levels"));
  RawClient link(*this, LinkHead(*this) + FrameHead(uint64_t{1} << 40));
  CHECK_THAT(link.Await("\x03\xf1"), Has("\x88\x02\x03\xf1"));  // Close, with 1009: too big.
  CheckServes();
}

TEST_CASE_METHOD(CappedFleet, "a compressed request or frame is refused unread") {
  CHECK_THAT(RawClient(*this, Post(kMiB, "Content-Encoding: gzip\r\n")).Await("}"), Has(" 415 "));
  RawClient link(*this, LinkHead(*this, "Sec-WebSocket-Extensions: permessage-deflate\r\n"));
  CHECK_THAT(link.Await("\r\n\r\n"), Has(" 101 ") && !Has("deflate"));
  link.Send(FrameHead(100, '\xc2') + std::string(100, '\0'));
  CHECK_THAT(link.Await("\x03\xea"), Has("\x88\x02\x03\xea"));  // Close, with 1002: protocol error.
  CheckServes();
}

TEST_CASE_METHOD(CappedFleet,
                 "a window that expands to a gigabyte is rejected, whatever size it claims") {
  BlockingWebSocket socket(Must(MakeEndpoint(url(), join_token(), "")),
                           {.path = std::string(link::kLinkPath)});
  socket.Send(Hello());
  Next<link::Welcome>(socket);
  const std::string session = StartSession("{}");
  uint64_t sequence = 0;
  // No size, the true one, and 4 KiB.
  for (const std::string& header :
       {"\x00\x38"s, "\x80\x38\x00\x00\x00\x40"s, "\x80\x38\x00\x10\x00\x00"s}) {
    const std::string bomb = Bomb(header);
    socket.Send(link::Encode(link::Chunk{.id = {.epoch = 1, .sequence = ++sequence},
                                         .session = session,
                                         .boot_id = "boot",
                                         .size = bomb.size(),
                                         .bytes = bomb}));
    const auto receipt = Next<link::Receipt>(socket);
    CHECK(receipt.state == link::Receipt::State::kRejected);
    CHECK_THAT(receipt.reason, Has(sequence == 2 ? "past the limit" : "compressed"));
  }
  CheckServes();
}

TEST_CASE("a dripped handshake, head, body or message is cut off while others are served") {
  CappedFleet fleet({"--request-timeout", "1500ms"});
  const std::string hello = Hello();
  RawClient handshake(fleet, "\x16\x03\x01\x3f\xff");
  RawClient head(fleet, "GET /healthz HTTP/1.1\r\nPadding: ");
  RawClient body(fleet, fleet.Post(kMiB));
  RawClient message(fleet, LinkHead(fleet) + FrameHead(hello.size()) + hello + FrameHead(kMiB));
  fleet.CheckServes();
  CHECK(WaitUntil(
      [&] {
        bool all = true;
        for (RawClient* client : {&handshake, &head, &body, &message}) {
          if (client->Closed()) continue;
          client->Send("a");
          all = false;
        }
        return all;
      },
      std::chrono::seconds(60)));
  CHECK_THAT(head.Await("}"), Has(" 408 ") && Has("1500ms"));
  CHECK_THAT(body.Await("}"), Has(" 408 "));
  CHECK_THAT(MetricsOf(fleet), Has(R"(sonde_dropped_connections_total{reason="slow"} 3)"));
}

TEST_CASE_METHOD(CappedFleet, "thousands of idle connections give way to clients and agents") {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_max < 4096 || setrlimit(RLIMIT_NOFILE, &limit) != 0)
    SKIP_TEST("needs 4,096 descriptors");
  if (GENERATE(false, true)) {
    limit = {256, 256};
    REQUIRE(prlimit(controller().pid(), RLIMIT_NOFILE, &limit, nullptr) == 0);
  }
  StartAgent("web");
  std::list<RawClient> idle;
  for (int i = 0; i < 3000; ++i) idle.emplace_back(*this, "GET /" + std::string(15'000, 'a'));
  CheckServes();
  CHECK(IsOnline("web"));
  CHECK_THAT(MetricsOf(*this),
             Has(R"(reason="crowded")") && Has(R"(route="GET /api/v1/link",status="101"} 1)"
                                               "\n"));
}

TEST_CASE_METHOD(CappedFleet,
                 "unfinished bodies share a budget, so they cannot use up the memory") {
  const std::string nearly = Post(kMiB) + std::string(kMiB - 1, ' ');
  std::list<RawClient> clients;
  for (int i = 0; i < 300; ++i) clients.emplace_back(*this, nearly);
  CHECK(WaitUntil([&] { return MetricsOf(*this).find(R"(status="503")") != std::string::npos; }));
  CheckServes();
  clients.clear();
  CHECK(WaitUntil(
      [&] { return RawClient(*this, nearly + " ").Await("}").starts_with("HTTP/1.1 400"); }));
}

}  // namespace
}  // namespace sonde
