#include "net/http.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

bool IsControl(char c) { return static_cast<uint8_t>(c) < ' ' || c == 0x7f; }

bool EqualInAnyCase(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string Line(std::string text) {
  std::ranges::replace_if(text, IsControl, ' ');
  return text + "\r\n";
}

std::string Lines(const HttpFields& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) lines += Line(fmt::format("{}: {}", name, value));
  return lines;
}

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  for (const char c : ToValidUtf8(text)) {
    if (c == '"' || c == '\\') json += '\\';
    json += IsControl(c) ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return json + '"';
}

}  // namespace

std::optional<std::string_view> FindHeader(const HttpFields& headers, std::string_view name) {
  for (const auto& [candidate, value] : headers) {
    if (EqualInAnyCase(candidate, name)) return value;
  }
  return std::nullopt;
}

std::optional<std::string_view> BearerToken(const HttpRequest& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view value = FindHeader(request.headers, "Authorization").value_or("");
  if (!EqualInAnyCase(value.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  return Trim(value.substr(kScheme.size()));
}

HttpResponse ProblemResponse(int status, std::string_view detail) {
  HttpResponse response{.status = status};
  response.headers.emplace_back("Content-Type", "application/problem+json");
  response.headers.emplace_back("Cache-Control", "no-store");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  response.body = fmt::format(R"({{"type":"about:blank","title":"{}","status":{},"detail":{}}})",
                              ReasonPhrase(status), status, JsonString(detail));
  response.body += '\n';
  return response;
}

std::string_view ReasonPhrase(int status) {
  static constexpr std::pair<int, std::string_view> kPhrases[] = {
      {200, "OK"},
      {201, "Created"},
      {202, "Accepted"},
      {204, "No Content"},
      {304, "Not Modified"},
      {400, "Bad Request"},
      {401, "Unauthorized"},
      {403, "Forbidden"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {407, "Proxy Authentication Required"},
      {408, "Request Timeout"},
      {409, "Conflict"},
      {413, "Content Too Large"},
      {415, "Unsupported Media Type"},
      {422, "Unprocessable Content"},
      {426, "Upgrade Required"},
      {429, "Too Many Requests"},
      {431, "Request Header Fields Too Large"},
      {500, "Internal Server Error"},
      {501, "Not Implemented"},
      {502, "Bad Gateway"},
      {503, "Service Unavailable"},
      {504, "Gateway Timeout"},
      {507, "Insufficient Storage"},
  };
  for (const auto& [code, phrase] : kPhrases) {
    if (code == status) return phrase;
  }
  return "Unknown";
}

std::string SerializeHead(const HttpRequest& request) {
  std::string head = Line(fmt::format("{} {} HTTP/1.1", request.method, request.target));
  if (request.method != "GET" || !request.body.empty()) {
    head += fmt::format("Content-Length: {}\r\n", request.body.size());
  }
  return head + Lines(request.headers) + "\r\n";
}

std::string SerializeHead(const HttpResponse& response, bool keep_alive) {
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                  ReasonPhrase(response.status), keep_alive ? "keep-alive" : "close");
  if (response.status != 204 && response.status != 304) {
    head += fmt::format("Content-Length: {}\r\n", response.body.size());
  }
  return head + Lines(response.headers) + "\r\n";
}

}  // namespace sonde
