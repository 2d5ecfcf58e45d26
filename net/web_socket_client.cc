#include "net/web_socket_client.h"

#include "base/text.h"
#include "net/dial.h"
#include "net/web_socket.h"

namespace sonde {
namespace {

class Client final : public WebSocketClient, public std::enable_shared_from_this<Client> {
 public:
  Client(EventLoop& loop, Endpoint endpoint, WebSocketOptions options, WebSocketCallbacks callbacks)
      : endpoint_(std::move(endpoint)),
        options_(std::move(options)),
        callbacks_(std::make_shared<WebSocketCallbacks>(std::move(callbacks))),
        upgrade_deadline_(loop) {
    dial_ = Dial::Start(loop, endpoint_, options_.connect_timeout,
                        [this](const auto& channel) { OnChannel(channel); });
  }

  ~Client() override {
    if (socket_) socket_->Abort();
    if (channel_) channel_->Close();
  }

  void Send(std::string message) override {
    if (socket_) socket_->Send(std::move(message));
  }

  void Close() override {
    if (socket_) socket_->Close();
  }

  Duration retry_after() const override { return retry_after_; }

 private:
  // A reference that outlasts a callback that destroys this client.
  std::shared_ptr<WebSocketCallbacks> callbacks() const { return callbacks_; }

  void OnChannel(const Result<std::shared_ptr<Channel>>& channel) {
    if (!channel) return callbacks()->closed(channel.error(), 0);
    channel_ = *channel;
    upgrade_deadline_.Set(options_.connect_timeout, [this] { channel_->Close(); });
    const std::shared_ptr framing = WebSocketFraming::Create(channel_, options_.max_message);
    framing->Request(endpoint_.url.Authority(), AddressedTo(endpoint_, {.target = options_.path}),
                     [weak = weak_from_this(), framing](const Result<int>& status) {
                       if (const auto self = weak.lock()) self->OnResponse(framing, status);
                     });
  }

  void OnResponse(const std::shared_ptr<WebSocketFraming>& framing, const Result<int>& status) {
    upgrade_deadline_.Cancel();
    if (!status || *status != 101) {
      channel_->Close();
      const auto pause = FindHeader(framing->response_headers(), "Retry-After").value_or("");
      retry_after_ = std::chrono::seconds(ParseInteger<uint32_t>(pause).value_or(0));
      return callbacks()->closed(Refusal(status), status ? *status : 0);
    }
    const auto message = [this](std::string bytes) {
      socket_->Read();
      callbacks()->message(std::move(bytes));
    };
    const auto closed = [this](const Error& reason) { callbacks()->closed(reason, 0); };
    socket_ = WebSocket::Start(channel_, framing, options_.heartbeat, {message, closed});
    socket_->Read();
    callbacks()->open();
  }

  Error Refusal(const Result<int>& status) const {
    const std::string url = endpoint_.url.ToString();
    if (!status) return status.error().Within("cannot open a WebSocket to " + url);
    const bool denied = *status == 401 || *status == 403;
    return Fail(denied ? ErrorKind::kDenied : ErrorKind::kUnavailable, "{} refused {} ({} {})", url,
                denied ? "the token" : "the WebSocket", *status, ReasonPhrase(*status));
  }

  Endpoint endpoint_;
  WebSocketOptions options_;
  std::shared_ptr<WebSocketCallbacks> callbacks_;
  Timer upgrade_deadline_;
  Duration retry_after_{0};
  std::shared_ptr<Dial> dial_;
  std::shared_ptr<Channel> channel_;
  std::shared_ptr<WebSocket> socket_;
};

}  // namespace

std::shared_ptr<WebSocketClient> WebSocketClient::Connect(EventLoop& loop, const Endpoint& endpoint,
                                                          WebSocketOptions options,
                                                          WebSocketCallbacks callbacks) {
  return std::make_shared<Client>(loop, endpoint, std::move(options), std::move(callbacks));
}

}  // namespace sonde
