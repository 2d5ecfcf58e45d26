#include "net/http_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

namespace sonde {
namespace {

namespace http = boost::beast::http;
using boost::beast::string_view;
using boost::system::error_code;

template <bool kIsRequest>
class BeastParser final : public HttpParser, private http::basic_parser<kIsRequest> {
 public:
  explicit BeastParser(size_t max_head) : max_head_(max_head) {
    this->header_limit(static_cast<uint32_t>(max_head));
    this->body_limit(std::numeric_limits<uint64_t>::max());
  }

  Status Feed(std::string& input) override {
    const bool had_head = has_head();
    error_code error;
    size_t taken = 0;
    while (!error && taken < input.size() && !done() && has_head() == had_head) {
      const size_t size =
          this->put(boost::asio::const_buffer(input.data() + taken, input.size() - taken), error);
      if (size == 0) break;
      taken += size;
    }
    input.erase(0, taken);
    // Beast does not limit the header of a chunk, nor the trailer.
    const bool starved = error == http::error::need_more;
    if (error == http::error::header_limit || (starved && input.size() > max_head_)) {
      return Fail(ErrorKind::kLimit, "the headers are longer than {} bytes", max_head_);
    }
    return starved ? Status() : ToStatus(error);
  }

  Status Finish() override {
    if (!has_head()) return ToStatus(http::error::partial_message);
    error_code error;
    this->put_eof(error);
    return ToStatus(error);
  }

  bool has_head() const override { return this->is_header_done(); }
  bool done() const override { return this->is_done(); }
  HttpMessage& message() override { return message_; }

 private:
  static Status ToStatus(error_code error) {
    if (!error) return {};
    return Error{ErrorKind::kInvalid, "malformed HTTP: " + error.message()};
  }

  void on_request_impl(http::verb, string_view method, string_view target, int,
                       error_code&) override {
    message_.method = method;
    message_.target = target;
  }

  void on_response_impl(int status, string_view, int, error_code&) override {
    message_.status = status;
  }

  void on_field_impl(http::field, string_view name, string_view value, error_code&) override {
    if (!has_head()) message_.headers.emplace_back(name, value);
  }

  void on_header_impl(error_code&) override {
    if (const auto length = this->content_length()) message_.content_length = *length;
    message_.keep_alive = this->keep_alive();
    message_.upgrade = this->upgrade();
  }

  size_t on_body_impl(string_view bytes, error_code&) override {
    message_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  size_t max_head_;
  HttpMessage message_;
};

}  // namespace

std::unique_ptr<HttpParser> HttpParser::ForRequest(size_t max_head) {
  return std::make_unique<BeastParser<true>>(max_head);
}

std::unique_ptr<HttpParser> HttpParser::ForResponse(size_t max_head) {
  return std::make_unique<BeastParser<false>>(max_head);
}

}  // namespace sonde
