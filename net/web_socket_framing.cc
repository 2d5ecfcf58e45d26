#include "net/web_socket_framing.h"

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace sonde {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace websocket = beast::websocket;
using boost::system::error_code;

constexpr size_t kMaxWrite = size_t{64} << 10;

// Beast's handlers can only be moved, and std::function has to copy.
template <typename Handler>
auto Shared(Handler&& handler) {
  return std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler));
}

// A channel in the shape that Beast expects. Hiding TLS behind it halves the templates to compile.
class ChannelStream {
 public:
  using executor_type = asio::io_context::executor_type;

  explicit ChannelStream(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  executor_type get_executor() noexcept { return channel_->loop().context().get_executor(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const asio::mutable_buffer buffer = FirstRoom(buffers);
    channel_->Read({static_cast<char*>(buffer.data()), buffer.size()},
                   [this, wanted = buffer.size(),
                    handler = Shared(std::forward<Handler>(handler))](const Result<size_t>& size) {
                     if (!size) return (*handler)(Remember(size.error()), size_t{0});
                     const bool ended = *size == 0 && wanted != 0;
                     (*handler)(ended ? error_code(asio::error::eof) : error_code(), *size);
                   });
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    // One piece, so that a frame's header and payload share a TLS record.
    const size_t size = std::min(asio::buffer_size(buffers), kMaxWrite);
    std::string bytes(size, '\0');
    asio::buffer_copy(asio::buffer(bytes), buffers);
    channel_->Write(
        std::move(bytes),
        [this, size, handler = Shared(std::forward<Handler>(handler))](const Status& status) {
          (*handler)(status ? error_code() : Remember(status.error()), status ? size : 0);
        });
  }

  template <typename Handler>
  friend void async_teardown(beast::role_type, ChannelStream& stream, Handler&& handler) {
    stream.channel_->Linger(
        [handler = Shared(std::forward<Handler>(handler))] { (*handler)(error_code()); });
  }

  friend void beast_close_socket(ChannelStream& stream) { stream.channel_->Close(); }

  Status ToStatus(error_code error) const {
    if (!error) return {};
    if (failure_) return *failure_;
    if (error == asio::error::eof || error == websocket::error::closed ||
        error == beast::http::error::end_of_stream) {
      return Error{ErrorKind::kUnavailable, "the other end closed the connection"};
    }
    return Error{ErrorKind::kUnavailable, error.message()};
  }

 private:
  template <typename Buffers>
  static asio::mutable_buffer FirstRoom(const Buffers& buffers) {
    const auto end = asio::buffer_sequence_end(buffers);
    for (auto next = asio::buffer_sequence_begin(buffers); next != end; ++next) {
      const asio::mutable_buffer buffer = *next;
      if (buffer.size() != 0) return buffer;
    }
    return {};
  }

  // An error_code cannot carry the channel's message through Beast.
  error_code Remember(const Error& error) {
    if (!failure_) failure_ = error;
    return asio::error::connection_aborted;
  }

  std::shared_ptr<Channel> channel_;
  std::optional<Error> failure_;
};

class BeastFraming final : public WebSocketFraming {
 public:
  BeastFraming(std::shared_ptr<Channel> channel, size_t max_message) : stream_(std::move(channel)) {
    stream_.binary(true);
    stream_.auto_fragment(false);
    stream_.read_message_max(max_message);
  }

  void Accept(const HttpRequest& request, Channel::Done done) override {
    beast::http::request<beast::http::empty_body> head(beast::http::verb::get, request.target, 11);
    for (const auto& [name, value] : request.headers) head.insert(name, value);
    stream_.set_option(websocket::stream_base::decorator(
        [](websocket::response_type& response) { response.set("Server", "sonde"); }));
    stream_.async_accept(head, Completion{this, std::move(done)});
  }

  void Request(const std::string& host, const HttpRequest& request,
               std::function<void(const Result<int>&)> done) override {
    stream_.set_option(websocket::stream_base::decorator(
        [headers = request.headers](websocket::request_type& head) {
          for (const auto& [name, value] : headers) head.set(name, value);
        }));
    const auto response = std::make_shared<websocket::response_type>();
    response->result(beast::http::status::unknown);
    const auto answered = [this, response, done = std::move(done)](const Status& status) {
      for (const auto& field : *response) {
        response_headers_.emplace_back(field.name_string(), field.value());
      }
      const int code = static_cast<int>(response->result_int());
      if (!status && (code == 0 || code == 101)) return done(status.error());
      done(code);
    };
    stream_.async_handshake(*response, host, request.target, Completion{this, answered});
  }

  const HttpFields& response_headers() const override { return response_headers_; }

  void Read(std::function<void(Result<std::string>)> done) override {
    const auto read = [this, done = std::move(done)](const Status& status) {
      if (!status) return done(status.error());
      std::string message = beast::buffers_to_string(buffer_.data());
      buffer_.clear();
      buffer_.shrink_to_fit();
      done(std::move(message));
    };
    stream_.async_read(buffer_, Completion{this, read});
  }

  size_t partial_bytes() const override { return buffer_.size(); }

  void Write(std::string_view message, Channel::Done done) override {
    stream_.async_write(asio::const_buffer(message.data(), message.size()),
                        Completion{this, std::move(done)});
  }

  void Ping(Channel::Done done) override {
    stream_.async_ping({}, Completion{this, std::move(done)});
  }

  void Close(Channel::Done done) override {
    stream_.async_close(websocket::close_code::normal, Completion{this, std::move(done)});
  }

 private:
  struct Completion {
    void operator()(error_code error, size_t = 0) const {
      done(framing->stream_.next_layer().ToStatus(error));
    }

    BeastFraming* framing;
    Channel::Done done;
  };

  websocket::stream<ChannelStream, /*deflateSupported=*/false> stream_;
  beast::flat_buffer buffer_;
  HttpFields response_headers_;
};

}  // namespace

std::unique_ptr<WebSocketFraming> WebSocketFraming::Create(std::shared_ptr<Channel> channel,
                                                           size_t max_message) {
  return std::make_unique<BeastFraming>(std::move(channel), max_message);
}

}  // namespace sonde
