// A CA and certificates that it signs, made by the openssl command.
#pragma once

#include <string>

#include "tests/support/files.h"
#include "tests/support/subprocess.h"

namespace sonde {

class TestAuthority {
 public:
  TestAuthority() {
    Shell(
        "openssl ecparam -genkey -name prime256v1 -noout -out ca.key && "
        "openssl ecparam -genkey -name prime256v1 -noout -out server.key && "
        "openssl req -x509 -key ca.key -subj /CN=ca -days 30 -out ca.pem");
  }

  std::string path() const { return directory_ / "ca.pem"; }
  std::string certificate() const { return Shell("cat ca.pem"); }
  std::string server_key() const { return Shell("cat server.key"); }

  std::string pin() const {
    return Shell("openssl pkey -in ca.key -pubout -outform der | sha256sum").substr(0, 64);
  }

  // A certificate of server_key(). With -1 days it has expired.
  std::string Sign(const std::string& names = "IP:127.0.0.1", int days = 30) const {
    directory_.Write("extensions", "subjectAltName=" + names);
    return Shell(
        "openssl req -new -key server.key -subj /CN=server | "
        "openssl x509 -req -CA ca.pem -CAkey ca.key -extfile extensions -days " +
        std::to_string(days));
  }

 private:
  std::string Shell(const std::string& script) const {
    return OutputOf({"sh", "-c", script}, {.directory = directory_.path()});
  }

  TemporaryDirectory directory_;
};

}  // namespace sonde
