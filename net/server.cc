#include "net/server.h"

#include <future>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "net/server_connection.h"

namespace sonde {
namespace {

// With no more waiting than this, it is not they that have used up the descriptors.
constexpr size_t kSpareWaiting = 64;
constexpr Duration kAcceptPause = std::chrono::milliseconds(100);
constexpr Duration kLastWords = std::chrono::milliseconds(500);

Result<SocketAddress> ParseListenAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = ParseInteger<uint16_t>(colon == text.npos ? "" : text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!port || host.empty()) {
    return Fail(ErrorKind::kInvalid, "expected HOST:PORT, such as 0.0.0.0:7420");
  }
  SONDE_ASSIGN(const auto addresses, Resolve(std::string(host), *port, HostForm::kAny));
  return addresses.front();
}

class ListeningServer final : public Server {
 public:
  ListeningServer(std::unique_ptr<EventLoop> loop, ServerOptions options, TlsContext tls)
      : loop_(std::move(loop)), context_{std::move(options), std::move(tls)}, pause_(*loop_) {}

  ~ListeningServer() override {
    if (!thread_.joinable()) return;
    loop_->Post([this] {
      context_.stopped = true;
      listener_->Close();
      while (!context_.connections.empty()) (*context_.connections.begin())->Close();
      loop_->Stop();
    });
    thread_.join();
    context_.heavy_workers.reset();
    context_.workers.reset();
  }

  Status Listen() {
    SONDE_ASSIGN(SocketAddress address, ParseListenAddress(context_.options.listen));
    UniqueFd fd(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int on = 1;
    if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd.get(), address.get(), address.size) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
        getsockname(fd.get(), address.get(), &address.size) != 0) {
      return Error{ErrorKind::kFailure, std::generic_category().message(errno)};
    }
    port_ = address.Port();
    SONDE_ASSIGN(listener_, WatchedFd::Create(*loop_, std::move(fd)));
    context_.workers = std::make_unique<WorkerPool>(context_.options.workers);
    context_.heavy_workers = std::make_unique<WorkerPool>(context_.options.heavy_workers);
    loop_->Post([this] { Accept(); });
    thread_ = std::thread([this] { Serve(); });
    return {};
  }

  void Drain(Duration grace) override {
    const auto drained = std::make_shared<std::promise<void>>();
    const std::future<void> done = drained->get_future();
    loop_->Post([this, drained] {
      listener_->Close();
      context_.drained = [drained] { drained->set_value(); };
      if (context_.connections.empty()) return context_.drained();
      for (const auto& connection : std::unordered_set(context_.connections)) connection->Drain();
    });
    if (done.wait_for(grace) == std::future_status::ready) return;
    loop_->Post([this] {
      for (const auto& connection : std::unordered_set(context_.connections)) connection->GiveUp();
    });
    done.wait_for(kLastWords);
  }

  uint16_t port() const override { return port_; }

 private:
  void Serve() {
    while (true) {
      try {
        return loop_->Run();
      } catch (const std::exception& error) {
        Log(LogLevel::kError, "a connection failed: {}", error.what());
      }
    }
  }

  void MakeRoom() {
    context_.options.dropped("crowded");
    context_.waiting.NextToGo()->Close();
  }

  void Accept() {
    if (listener_->get() < 0) return;
    const Task again = [this] { Accept(); };
    SocketAddress peer;
    UniqueFd fd(accept4(listener_->get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd && errno == EAGAIN) return listener_->Wait(WatchedFd::Event::kReadable, again);
    if (!fd && errno == EMFILE && context_.waiting.size() > kSpareWaiting) {
      MakeRoom();
      return loop_->Post(again);
    }
    if (!fd && errno != ECONNABORTED && errno != EINTR) {
      // Out of descriptors, most likely. The listener stays readable, so waiting on it would spin.
      if (!std::exchange(failing_, true)) {
        Log(LogLevel::kWarning, "{}", SystemError(errno, "cannot accept connections").message);
      }
      return pause_.Set(kAcceptPause, again);
    }
    loop_->Post(again);
    if (!fd) return;
    failing_ = false;
    if (context_.waiting.size() >= context_.options.max_waiting) MakeRoom();
    if (const auto channel = Channel::Adopt(*loop_, std::move(fd))) {
      std::make_shared<ServerConnection>(context_, *channel, peer)->Start();
    }
  }

  std::unique_ptr<EventLoop> loop_;
  ServerContext context_;
  Timer pause_;
  std::unique_ptr<WatchedFd> listener_;
  uint16_t port_ = 0;
  bool failing_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  const std::string context = "cannot listen on " + Printable(options.listen);
  TlsContext tls;
  if (!options.tls) {
    SONDE_ASSIGN(tls, MakeServerContext(options.certificate_chain, options.private_key));
  }
  SONDE_ASSIGN(auto loop, EventLoop::Create());
  auto server =
      std::make_unique<ListeningServer>(std::move(loop), std::move(options), std::move(tls));
  SONDE_TRY(server->Listen().Within(context));
  return server;
}

}  // namespace sonde
