#include "net/server_connection.h"

#include <atomic>

#include "base/log.h"

namespace sonde {
namespace {

constexpr size_t kReadBytes = size_t{16} << 10;
constexpr size_t kBytesPerTimeout = size_t{64} << 10;

HttpResponse InternalError() { return ProblemResponse(500, "the server failed; see its log"); }

}  // namespace

// The way to a connection from another thread.
class ServerConnection::Handle {
 public:
  explicit Handle(ServerConnection& connection)
      : mailbox_(connection.channel_->loop().mailbox()), connection_(connection.weak_from_this()) {}

  void Post(std::function<void(ServerConnection&)> task) const {
    mailbox_->Post([weak = connection_, task = std::move(task)] {
      if (const auto connection = weak.lock(); connection && !connection->closed_)
        task(*connection);
    });
  }

 private:
  std::shared_ptr<Mailbox> mailbox_;
  std::weak_ptr<ServerConnection> connection_;
};

class ServerConnection::PendingResponse final : public Responder {
 public:
  explicit PendingResponse(ServerConnection& connection)
      : handle_(connection), number_(connection.responses_) {}

  ~PendingResponse() override {
    if (!answered_) PendingResponse::Send(InternalError());
  }

  void Send(HttpResponse response) override {
    answered_ = true;
    handle_.Post([number = number_, answer = std::make_shared<HttpResponse>(std::move(response))](
                     ServerConnection& self) {
      if (self.responses_ == number) self.Respond(std::move(*answer));
    });
  }

  void SendAfter(Duration delay, HttpResponse response) override {
    answered_ = true;
    handle_.Post([number = number_, delay, response = std::move(response)](ServerConnection& self) {
      if (self.responses_ != number) return;
      self.timer_.Set(delay, [&self, response] { self.Respond(response); });
    });
  }

 private:
  Handle handle_;
  uint64_t number_;
  std::atomic<bool> answered_ = false;
};

class ServerConnection::Peer final : public WebSocketPeer {
 public:
  explicit Peer(ServerConnection& connection) : handle_(connection) {}

  void Send(std::string message) override {
    handle_.Post([message = std::move(message)](ServerConnection& self) mutable {
      self.socket_->Send(std::move(message));
    });
  }

  void Close() override {
    handle_.Post([](ServerConnection& self) { self.socket_->Close(); });
  }

 private:
  Handle handle_;
};

ServerConnection::ServerConnection(ServerContext& context, std::shared_ptr<Channel> channel,
                                   const SocketAddress& peer)
    : context_(context),
      channel_(std::move(channel)),
      peer_(peer.Host()),
      loopback_(peer.IsLoopback()),
      timer_(channel_->loop()) {}

void ServerConnection::Start() {
  context_.connections.insert(shared_from_this());
  RestartTimeout();
  channel_->DetectTls([self = shared_from_this()](bool tls) {
    if (!self->closed_) self->OnProtocol(tls);
  });
}

void ServerConnection::Close() {
  if (std::exchange(closed_, true)) return;
  const auto self = shared_from_this();
  timer_.Cancel();
  channel_->Close();
  if (socket_) {
    socket_->Abort();
    Work([handler = std::move(handler_)] { handler->OnClose(); });
  }
  context_.connections.erase(self);
}

void ServerConnection::OnProtocol(bool tls) {
  if (!tls) return StartRequest();
  const Result<ssl_st*> server = NewServerTls(context_.tls);
  if (!server) return Close();
  channel_->StartTls(*server, Then([this] { StartRequest(); }));
}

void ServerConnection::StartRequest() {
  parser_ = HttpParser::ForRequest(context_.options.max_head);
  ReadHead();
}

void ServerConnection::ReadHead() {
  if (const Status fed = parser_->Feed(input_); !fed) {
    return Refuse(fed.error().kind == ErrorKind::kLimit ? 431 : 400, fed.error().message);
  }
  if (!parser_->has_head()) return Receive(&ServerConnection::ReadHead);
  if (!channel_->tls() && !loopback_) {
    return Refuse(400, "plain HTTP is only for loopback clients; use https://");
  }
  timer_.Cancel();
  HttpMessage& message = parser_->message();
  request_ = {.method = message.method == "HEAD" ? "GET" : message.method,
              .target = std::move(message.target),
              .headers = std::move(message.headers),
              .peer = peer_,
              .tls = channel_->tls()};
  const auto admission = std::make_shared<Admission>(InternalError());
  Work([admission, &admit = context_.options.admit, head = request_] { *admission = admit(head); },
       [admission](ServerConnection& self) { self.OnAdmission(std::move(*admission)); });
}

void ServerConnection::OnAdmission(Admission admission) {
  if (auto* response = std::get_if<HttpResponse>(&admission)) return Respond(std::move(*response));
  RestartTimeout();
  if (const auto* accept = std::get_if<AcceptWebSocket>(&admission)) return Upgrade(*accept);
  accepted_ = std::get<AcceptRequest>(std::move(admission));
  if (!parser_->done() && FindHeader(request_.headers, "Expect") == "100-continue" &&
      parser_->message().content_length.value_or(0) <= accepted_.max_body) {
    return channel_->Write("HTTP/1.1 100 Continue\r\n\r\n", Then([this] { ReadBody(); }));
  }
  ReadBody();
}

void ServerConnection::ReadBody() {
  HttpMessage& message = parser_->message();
  const size_t before = message.body.size();
  if (const Status fed = parser_->Feed(input_); !fed) return Refuse(400, fed.error().message);
  if (message.content_length.value_or(message.body.size()) > accepted_.max_body) {
    return Refuse(413, fmt::format("the body is longer than {} bytes", accepted_.max_body));
  }
  if (message.body.size() / kBytesPerTimeout != before / kBytesPerTimeout) RestartTimeout();
  if (!parser_->done()) return Receive(&ServerConnection::ReadBody);
  timer_.Cancel();
  request_.body = std::move(message.body);
  Work([handle = std::exchange(accepted_, {}).handle, request = std::exchange(request_, {}),
        responder = std::make_shared<PendingResponse>(*this)]() mutable {
    handle(std::move(request), std::move(responder));
  });
}

void ServerConnection::Receive(void (ServerConnection::*next)()) {
  const size_t kept = input_.size();
  input_.resize(kept + kReadBytes);
  channel_->Read({&input_[kept], kReadBytes},
                 [self = shared_from_this(), kept, next](const Result<size_t>& size) {
                   if (self->closed_ || !size || *size == 0) return self->Close();
                   self->input_.resize(kept + *size);
                   ((*self).*next)();
                 });
}

void ServerConnection::Refuse(int status, std::string_view detail) {
  parser_->message().keep_alive = false;
  Respond(ProblemResponse(status, detail));
}

void ServerConnection::Respond(HttpResponse response) {
  ++responses_;
  HttpMessage& message = parser_->message();
  // Else the rest of an unread body would pass for the next request.
  message.keep_alive = message.keep_alive && parser_->done();
  std::string head = SerializeHead(response, message.keep_alive);
  if (message.method == "HEAD") response.body.clear();
  WriteResponse(std::move(head), std::make_shared<const std::string>(std::move(response.body)), 0);
}

void ServerConnection::WriteResponse(std::string head,
                                     const std::shared_ptr<const std::string>& body, size_t sent) {
  RestartTimeout();
  if (!head.empty() || sent < body->size()) {
    const size_t size = std::min(kBytesPerTimeout, body->size() - sent);
    head.append(*body, sent, size);
    return channel_->Write(
        std::move(head), Then([this, body, sent = sent + size] { WriteResponse({}, body, sent); }));
  }
  if (parser_->message().keep_alive) return StartRequest();
  channel_->Linger([self = shared_from_this()] { self->Close(); });
}

void ServerConnection::Upgrade(const AcceptWebSocket& accept) {
  const HttpMessage& message = parser_->message();
  if (!message.upgrade || message.method != "GET" || !parser_->done()) {
    HttpResponse response = ProblemResponse(426, "this route is a WebSocket");
    response.headers.emplace_back("Upgrade", "websocket");
    return Respond(std::move(response));
  }
  channel_->Unread(input_);
  const std::shared_ptr framing = WebSocketFraming::Create(channel_, accept.max_message);
  framing->Accept(
      request_, Then([this, framing, handler = accept.handler] { OnUpgraded(framing, handler); }));
}

void ServerConnection::OnUpgraded(std::shared_ptr<WebSocketFraming> framing,
                                  const std::shared_ptr<WebSocketHandler>& handler) {
  // An idle WebSocket should hold as little as it can.
  parser_.reset();
  request_ = {};
  std::string().swap(input_);

  handler_ = handler;
  const auto read = [](ServerConnection& self) { self.socket_->Read(); };
  const auto message = [this, read](std::string bytes) {
    Work([to = handler_, bytes = std::move(bytes)]() mutable { to->OnMessage(std::move(bytes)); },
         read);
  };
  socket_ = WebSocket::Start(channel_, std::move(framing), context_.options.heartbeat,
                             {message, [this](const Error&) { Close(); }});
  Work([handler, peer = std::make_shared<Peer>(*this)] { handler->OnOpen(peer); }, read);
  timer_.Set(context_.options.timeout, [this] { Work([to = handler_] { to->OnGreetingDue(); }); });
}

void ServerConnection::Work(Task task, std::function<void(ServerConnection&)> next) {
  context_.workers->Post(strand_, [task = std::move(task), next = std::move(next),
                                   handle = Handle(*this), web_socket = socket_ != nullptr] {
    try {
      task();
    } catch (const std::exception& error) {
      Log(LogLevel::kError, "a handler failed: {}", error.what());
      // A request still gets its 500.
      if (web_socket) return handle.Post([](ServerConnection& self) { self.Close(); });
    }
    if (next) handle.Post(next);
  });
}

void ServerConnection::RestartTimeout() {
  timer_.Set(context_.options.timeout, [this] { Close(); });
}

Channel::Done ServerConnection::Then(Task next) {
  return [self = shared_from_this(), next = std::move(next)](const Status& status) {
    if (self->closed_ || !status) return self->Close();
    next();
  };
}

}  // namespace sonde
