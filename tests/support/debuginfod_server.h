// A debuginfod server on loopback, for one test thread. Until Serve is called it lets clients
// connect and never answers. For tests that link sonde_elf.
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "tests/support/elf_files.h"

namespace sonde {

class DebuginfodServer {
 public:
  DebuginfodServer() {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE(bind(listener_.get(), generic, size) == 0);
    REQUIRE(listen(listener_.get(), 64) == 0);
    REQUIRE(getsockname(listener_.get(), generic, &size) == 0);
    environment_ = {fmt::format("DEBUGINFOD_URLS=http://127.0.0.1:{}", ntohs(address.sin_port)),
                    "DEBUGINFOD_CACHE_PATH=" + cache_.path(), "no_proxy=127.0.0.1"};
  }

  DebuginfodServer(const DebuginfodServer&) = delete;
  DebuginfodServer& operator=(const DebuginfodServer&) = delete;
  ~DebuginfodServer() {
    shutdown(listener_.get(), SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    unsetenv("DEBUGINFOD_URLS");
    unsetenv("DEBUGINFOD_TIMEOUT");
  }

  // What sends a program here, and nowhere else.
  const std::vector<std::string>& environment() const { return environment_; }

  void UseInThisProcess(const char* timeout_seconds) const {
    for (const std::string& entry : environment_) {
      const size_t equals = entry.find('=');
      setenv(entry.substr(0, equals).c_str(), entry.c_str() + equals + 1, 1);
    }
    setenv("DEBUGINFOD_TIMEOUT", timeout_seconds, 1);
  }

  // Before Serve.
  bool HasWaitingClient() const {
    pollfd waiting = {listener_.get(), POLLIN};
    return poll(&waiting, 1, 0) > 0;
  }

  // In place of Serve.
  int CountWaitingClients() const {
    int count = 0;
    for (; HasWaitingClient(); ++count) close(accept(listener_.get(), nullptr, nullptr));
    return count;
  }

  // Gives `debug_file` to those who ask for the one of `program`, and 404 to the others.
  void Serve(const std::string& program, const std::string& debug_file) {
    const std::string wanted = "GET /buildid/" + OpenElf(program)->BuildId() + "/debuginfo ";
    thread_ = std::thread([this, wanted, bytes = Must(ReadFile(debug_file))] {
      while (const UniqueFd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        std::array<char, 8192> request{};
        const bool known = read(client.get(), request.data(), request.size() - 1) > 0 &&
                           std::string_view(request.data()).starts_with(wanted);
        const std::string response = fmt::format(
            "HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
            known ? "200 OK" : "404 Not Found", known ? bytes.size() : 0, known ? bytes : "");
        send(client.get(), response.data(), response.size(), MSG_NOSIGNAL);
      }
    });
  }

 private:
  TemporaryDirectory cache_;
  UniqueFd listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::vector<std::string> environment_;
  std::thread thread_;
};

// Moves the symbols and DWARF of `program` to a file beside it, and returns that file's path.
inline std::string SplitOffDebugFile(const std::string& program, bool add_link) {
  std::string debug_file = program + ".debug";
  OutputOf({"objcopy", "--only-keep-debug", program, debug_file});
  OutputOf({"strip", program});
  if (add_link) OutputOf({"objcopy", "--add-gnu-debuglink=" + debug_file, program});
  return debug_file;
}

}  // namespace sonde
