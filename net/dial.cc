#include "net/dial.h"

#include <thread>

#include "base/version.h"
#include "net/tls.h"

namespace sonde {
namespace {

constexpr size_t kPieceBytes = 4096;

Error TimedOut() { return {ErrorKind::kUnavailable, "no answer in time"}; }

}  // namespace

Dial::Dial(EventLoop& loop, Endpoint endpoint, Duration timeout, Done done)
    : loop_(loop),
      endpoint_(std::move(endpoint)),
      timeout_(timeout),
      done_(std::move(done)),
      deadline_(loop),
      address_deadline_(loop) {}

Dial::~Dial() {
  if (channel_) channel_->Close();
}

std::shared_ptr<Dial> Dial::Start(EventLoop& loop, Endpoint endpoint, Duration timeout, Done done) {
  std::shared_ptr<Dial> dial(new Dial(loop, std::move(endpoint), timeout, std::move(done)));
  dial->deadline_.Set(timeout, [self = dial.get()] { self->Finish(TimedOut()); });
  dial->LookUp();
  return dial;
}

void Dial::LookUp() {
  const auto deliver = [mailbox = loop_.mailbox(), weak = weak_from_this()](
                           const Result<std::vector<SocketAddress>>& addresses) {
    mailbox->Post([weak, addresses] {
      if (const auto self = weak.lock(); self && self->done_) self->OnAddresses(addresses);
    });
  };
  // Behind a proxy, the server's name may well mean nothing here.
  const Url& url = endpoint_.proxy ? endpoint_.proxy->url : endpoint_.url;
  if (const auto numeric = Resolve(url.host, url.port, HostForm::kNumeric)) return deliver(numeric);
  try {
    // Nothing can interrupt getaddrinfo, so it gets a thread that nobody has to wait for.
    std::thread([deliver, url] { deliver(Resolve(url.host, url.port, HostForm::kAny)); }).detach();
  } catch (const std::system_error& error) {
    deliver(Fail(ErrorKind::kUnavailable, "cannot start a thread: {}", error.what()));
  }
}

void Dial::OnAddresses(const Result<std::vector<SocketAddress>>& addresses) {
  if (!addresses) return Finish(addresses.error());
  for (const SocketAddress& address : *addresses) {
    if (endpoint_.url.tls || (address.IsLoopback() && !endpoint_.proxy)) {
      addresses_.push_back(address);
    }
  }
  if (addresses_.empty()) {
    return Finish(
        Fail(ErrorKind::kInvalid, "plain HTTP would show the token to the network; use https://"));
  }
  TryNextAddress();
}

void Dial::TryNextAddress() {
  // So that an address that drops packets, as broken IPv6 does, leaves time for the others.
  address_deadline_.Set(timeout_ / addresses_.size(), [this] { OnConnection(TimedOut()); });
  if (const Status status = Connect(addresses_[tried_++]); !status) {
    OnConnection(Error{ErrorKind::kUnavailable, status.error().message});
  }
}

Status Dial::Connect(const SocketAddress& address) {
  UniqueFd fd(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd || (connect(fd.get(), address.get(), address.size) != 0 && errno != EINPROGRESS)) {
    return SystemError(errno, address.Host());
  }
  SONDE_ASSIGN(channel_, Channel::Adopt(loop_, std::move(fd)));
  channel_->AwaitConnection(Then(&Dial::OnConnection));
  return {};
}

void Dial::OnConnection(const Status& status) {
  address_deadline_.Cancel();
  if (!status && tried_ < addresses_.size()) {
    if (channel_) std::exchange(channel_, nullptr)->Close();
    return TryNextAddress();
  }
  if (!status || !endpoint_.url.tls) return Finish(status);
  if (!endpoint_.proxy) return StartTls();
  piece_ = std::make_shared<std::string>(kPieceBytes, '\0');
  channel_->Write(TunnelRequest(*endpoint_.proxy, endpoint_.url), Then(&Dial::ReadTunnelAnswer));
}

void Dial::ReadTunnelAnswer(const Status& status) {
  if (!status) return Finish(status);
  channel_->Read(*piece_, [weak = weak_from_this(), channel = channel_,
                           piece = piece_](const Result<size_t>& size) {
    if (const auto self = weak.lock(); self && self->channel_ == channel)
      self->OnTunnelAnswer(size);
  });
}

void Dial::OnTunnelAnswer(const Result<size_t>& size) {
  if (!size) return Finish(size.error());
  if (*size == 0) return Finish(Fail(ErrorKind::kUnavailable, "the proxy closed the connection"));
  tunnel_answer_.append(*piece_, 0, *size);
  const Result<bool> open = IsTunnelOpen(*endpoint_.proxy, tunnel_answer_);
  if (!open) return Finish(open.error());
  if (!*open) return ReadTunnelAnswer({});
  // In TLS the client speaks first, so whatever followed the head is not the server's.
  StartTls();
}

void Dial::StartTls() {
  const Result<ssl_st*> tls = NewClientTls(endpoint_.trust, endpoint_.url.host);
  if (!tls) return Finish(tls.error());
  channel_->StartTls(*tls, Then(&Dial::Finish));
}

Channel::Done Dial::Then(void (Dial::*step)(const Status&)) {
  return [weak = weak_from_this(), channel = channel_, step](const Status& status) {
    if (const auto self = weak.lock(); self && self->channel_ == channel) ((*self).*step)(status);
  };
}

void Dial::Finish(const Status& status) {
  deadline_.Cancel();
  address_deadline_.Cancel();
  const Done done = std::exchange(done_, nullptr);
  const std::shared_ptr<Channel> channel = std::move(channel_);
  if (status) return done(channel);
  if (channel) channel->Close();
  const std::string way = endpoint_.proxy ? " through " + endpoint_.proxy->url.ToString() : "";
  done(status.error().Within("cannot connect to " + endpoint_.url.ToString() + way));
}

HttpRequest AddressedTo(const Endpoint& endpoint, HttpRequest request) {
  request.target.insert(0, endpoint.url.prefix);
  request.headers.emplace_back("Host", endpoint.url.Authority());
  request.headers.emplace_back("User-Agent", fmt::format("sonde/{}", Version()));
  if (!endpoint.token.empty()) {
    request.headers.emplace_back("Authorization", "Bearer " + endpoint.token);
  }
  return request;
}

}  // namespace sonde
