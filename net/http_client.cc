#include "net/http_client.h"

#include "net/dial.h"
#include "net/http_parser.h"

namespace sonde {
namespace {

constexpr size_t kMaxHead = size_t{32} << 10;
constexpr size_t kPieceBytes = size_t{64} << 10;

// Makes the calls of a channel block, by running its loop until each is done.
class Exchange {
 public:
  Exchange(EventLoop& loop, std::shared_ptr<Channel> channel, const FetchOptions& options)
      : loop_(loop), channel_(std::move(channel)), options_(options), silence_(loop) {}

  Result<HttpResponse> Run(const HttpRequest& request) {
    // A server may answer and close without taking the whole body, so a failure shows in reading.
    bool writable = Write(SerializeHead(request));
    for (size_t sent = 0; writable && sent < request.body.size(); sent += kPieceBytes) {
      writable = Write(request.body.substr(sent, kPieceBytes));
    }
    const auto parser = HttpParser::ForResponse(kMaxHead);
    HttpMessage& message = parser->message();
    std::string input;
    const bool head_only = request.method == "HEAD";
    while (!(head_only ? parser->has_head() : parser->done())) {
      const bool had_head = parser->has_head();
      SONDE_TRY(parser->Feed(input));
      if (message.content_length.value_or(message.body.size()) > options_.max_body) {
        return Fail("the response is longer than {} bytes", options_.max_body);
      }
      if (parser->done() || parser->has_head() != had_head) continue;
      SONDE_ASSIGN(const size_t size, Read(input));
      if (size == 0 && !parser->Finish()) return Fail("the server closed the connection");
    }
    return HttpResponse{message.status, std::move(message.headers), std::move(message.body)};
  }

 private:
  bool Write(std::string bytes) {
    bool written = false;
    channel_->Write(std::move(bytes), [&](const Status& status) {
      written = status.ok();
      loop_.Stop();
    });
    Await();
    return written;
  }

  Result<size_t> Read(std::string& input) {
    Result<size_t> size = size_t{0};
    channel_->Read(piece_, [&](const Result<size_t>& result) {
      size = result;
      loop_.Stop();
    });
    Await();
    if (timed_out_) return Fail("silent for {}", FormatDuration(options_.silence_timeout));
    if (size) input.append(piece_, 0, *size);
    return size;
  }

  void Await() {
    silence_.Set(options_.silence_timeout, [this] {
      timed_out_ = true;
      channel_->Close();
    });
    loop_.Run();
  }

  EventLoop& loop_;
  std::shared_ptr<Channel> channel_;
  FetchOptions options_;
  Timer silence_;
  bool timed_out_ = false;
  std::string piece_ = std::string(kPieceBytes, '\0');
};

}  // namespace

Result<HttpResponse> Fetch(const Endpoint& endpoint, HttpRequest request,
                           const FetchOptions& options) {
  SONDE_ASSIGN(const std::unique_ptr<EventLoop> loop, EventLoop::Create());
  Result<std::shared_ptr<Channel>> channel = nullptr;
  const auto dial = Dial::Start(*loop, endpoint, options.connect_timeout, [&](const auto& result) {
    channel = result;
    loop->Stop();
  });
  loop->Run();
  if (!channel) return channel.error();
  request.headers.emplace_back("Connection", "close");
  Result<HttpResponse> response =
      Exchange(*loop, *channel, options).Run(AddressedTo(endpoint, std::move(request)));
  if (response) return response;
  return Fail(ErrorKind::kUnavailable, "no answer from {}: {}", endpoint.url.ToString(),
              response.error().message);
}

}  // namespace sonde
