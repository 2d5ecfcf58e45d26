#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

#include "base/byte_reader.h"
#include "base/text.h"

namespace sonde {
namespace {

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};

using Certificate = std::unique_ptr<X509, Free<X509_free>>;
using Source = std::unique_ptr<BIO, Free<BIO_free>>;

// Also empties the thread's queue of errors, which a host program may share with us.
std::string TakeReason() {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

Source SourceOf(std::string_view pem) {
  return Source(BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())));
}

// Without it OpenSSL would ask the terminal for a password.
int NoPassword(char*, int, int, void*) { return -1; }

Certificate NextCertificate(BIO* source) {
  return Certificate(PEM_read_bio_X509(source, nullptr, NoPassword, nullptr));
}

std::string PinOf(const X509* certificate) {
  unsigned char* key = nullptr;
  const int key_size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  const bool hashed = key_size > 0 && SHA256(key, key_size, digest.data()) != nullptr;
  OPENSSL_free(key);
  return hashed ? ToHex({reinterpret_cast<const char*>(digest.data()), digest.size()}) : "";
}

// The CA's certificate is public, so anyone can send it along. It counts only as the sole root of
// an ordinary verification of the leaf.
int VerifyByPin(X509_STORE_CTX* verification, void* pin) {
  STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(verification);
  STACK_OF(X509)* roots = sk_X509_new_null();
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    X509* certificate = sk_X509_value(chain, i);
    if (PinOf(certificate) == *static_cast<const std::string*>(pin)) {
      sk_X509_push(roots, certificate);
    }
  }
  X509_STORE_CTX_set0_trusted_stack(verification, roots);
  X509_STORE_CTX_set_flags(verification, X509_V_FLAG_NO_CHECK_TIME | X509_V_FLAG_PARTIAL_CHAIN);
  const bool trusted = sk_X509_num(roots) > 0 && X509_verify_cert(verification) == 1;
  X509_STORE_CTX_set0_trusted_stack(verification, nullptr);
  sk_X509_free(roots);
  X509_STORE_CTX_set_error(verification, trusted ? X509_V_OK : X509_V_ERR_APPLICATION_VERIFICATION);
  return trusted ? 1 : 0;
}

// Gives `value` to `context` for its callbacks, so that both are freed together.
template <typename T>
Result<T*> Attach(SSL_CTX* context, T value) {
  const auto release = [](void*, void* kept, CRYPTO_EX_DATA*, int, long, void*) {
    delete static_cast<T*>(kept);
  };
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, release);
  auto kept = std::make_unique<T>(std::move(value));
  if (SSL_CTX_set_ex_data(context, slot, kept.get()) != 1) {
    return Fail("cannot set up TLS: {}", TakeReason());
  }
  return kept.release();
}

// ALPN names, each after its length. No server selects the first, which is only a sign.
constexpr std::string_view kPinnedProtocols = "\x09sonde-pin\x08http/1.1";

int ChooseCertificate(SSL* tls, int*, void* for_pinned) {
  const unsigned char* list = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                                &size) == 1 &&
      AsText({list, size}).ends_with(kPinnedProtocols)) {
    // A copy, since the switch may free the context that holds it.
    const TlsContext context = *static_cast<const TlsContext*>(for_pinned);
    if (SSL_set_SSL_CTX(tls, context.get()) == nullptr) return SSL_CLIENT_HELLO_ERROR;
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

Result<TlsContext> NewContext(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) return Fail("cannot set up TLS: {}", TakeReason());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  // An idle connection then holds no buffers.
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  return context;
}

Result<SSL*> NewTls(const TlsContext& context) {
  SSL* tls = SSL_new(context.get());
  if (tls == nullptr) return Fail("cannot set up TLS: {}", TakeReason());
  return tls;
}

Status SetTrust(SSL_CTX* context, const Trust& trust) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (!trust.ca.empty()) {
    const int loaded = trust.ca == "system" ? SSL_CTX_set_default_verify_paths(context)
                                            : SSL_CTX_load_verify_file(context, trust.ca.c_str());
    if (loaded == 1) return {};
    return Fail(ErrorKind::kInvalid, "cannot read CA certificates from {}: {}", Quote(trust.ca),
                TakeReason());
  }
  if (trust.pin.empty()) {
    return Fail(ErrorKind::kInvalid, "there is no pin to know the server by; pass a token or --ca");
  }
  SONDE_ASSIGN(std::string * pin, Attach(context, trust.pin));
  SSL_CTX_set_cert_verify_callback(context, VerifyByPin, pin);
  if (SSL_CTX_set_alpn_protos(context, AsBytes(kPinnedProtocols).data(), kPinnedProtocols.size()) !=
      0) {
    return Fail("cannot set up TLS: {}", TakeReason());
  }
  return {};
}

}  // namespace

Result<std::string> PinOfCertificate(std::string_view pem) {
  const Certificate certificate = NextCertificate(SourceOf(pem).get());
  std::string pin = certificate ? PinOf(certificate.get()) : "";
  if (pin.empty()) return Fail(ErrorKind::kInvalid, "not a PEM certificate: {}", TakeReason());
  return pin;
}

Result<TlsContext> MakeServerContext(std::string_view certificate_chain,
                                     std::string_view private_key, TlsContext for_pinned) {
  ERR_clear_error();
  SONDE_ASSIGN(TlsContext context, NewContext(TLS_server_method()));
  const Source chain = SourceOf(certificate_chain);
  const Certificate leaf = NextCertificate(chain.get());
  bool usable = leaf && SSL_CTX_use_certificate(context.get(), leaf.get()) == 1;
  while (usable) {
    const Certificate issuer = NextCertificate(chain.get());
    if (!issuer) {
      // Anything but the end of the text is damage, such as that of a file that is half written.
      usable = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
      break;
    }
    usable = SSL_CTX_add1_chain_cert(context.get(), issuer.get()) == 1;
  }
  if (!usable) return Fail(ErrorKind::kInvalid, "cannot use the certificate: {}", TakeReason());
  ERR_clear_error();  // The end of the chain counts as one.
  const std::unique_ptr<EVP_PKEY, Free<EVP_PKEY_free>> key(
      PEM_read_bio_PrivateKey(SourceOf(private_key).get(), nullptr, NoPassword, nullptr));
  if (!key || SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return Fail(ErrorKind::kInvalid, "cannot use the private key: {}", TakeReason());
  }
  if (for_pinned) {
    SONDE_ASSIGN(TlsContext * other, Attach(context.get(), std::move(for_pinned)));
    SSL_CTX_set_client_hello_cb(context.get(), ChooseCertificate, other);
  }
  return context;
}

Result<SSL*> NewServerTls(const TlsContext& context) {
  SONDE_ASSIGN(SSL * tls, NewTls(context));
  SSL_set_accept_state(tls);
  return tls;
}

Result<SSL*> NewClientTls(const Trust& trust, const std::string& host) {
  SONDE_ASSIGN(const TlsContext context, NewContext(TLS_client_method()));
  SONDE_TRY(SetTrust(context.get(), trust));
  SONDE_ASSIGN(SSL * tls, NewTls(context));
  SSL_set_connect_state(tls);
  ASN1_OCTET_STRING* address = a2i_IPADDRESS(host.c_str());
  const bool named = address != nullptr || SSL_set_tlsext_host_name(tls, host.c_str()) == 1;
  ASN1_OCTET_STRING_free(address);
  // SSL_set1_host also takes an address.
  if (!named || (!trust.ca.empty() && SSL_set1_host(tls, host.c_str()) != 1)) {
    SSL_free(tls);
    return Fail(ErrorKind::kInvalid, "{} is not a host name: {}", Quote(host), TakeReason());
  }
  return tls;
}

Error TlsError(const SSL* tls) {
  const std::string reason = TakeReason();
  const long verdict = SSL_get_verify_result(tls);
  if (verdict == X509_V_OK) return Fail(ErrorKind::kUnavailable, "TLS failed: {}", reason);
  if (verdict == X509_V_ERR_APPLICATION_VERIFICATION) {
    return Fail(ErrorKind::kConflict,
                "the server's certificate does not match the pin in the token; check the address "
                "and that the token is from this controller, or pass --ca if a proxy is in front");
  }
  return Fail(ErrorKind::kConflict, "the server's certificate is not trusted: {}; check --ca",
              X509_verify_cert_error_string(verdict));
}

}  // namespace sonde
