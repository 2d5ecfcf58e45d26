#include "controller/auth/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/byte_reader.h"
#include "base/random.h"
#include "base/text.h"
#include "controller/store/credential_store.h"

namespace sonde {
namespace {

// The longest life that Apple's systems accept in a server's certificate from a private authority.
constexpr int kServerDays = 825;
// Room for a client whose clock is behind.
constexpr int kBackdatedDays = 2;

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;
using Buffer = std::unique_ptr<BIO, FreeWith<BIO_free>>;

Error OpenSslError(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return Fail("{}: {}", what, reason != nullptr ? reason : "OpenSSL gave no reason");
}

Buffer Reading(const std::string& text) {
  return Buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string TextOf(const Buffer& buffer) {
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(buffer.get(), &data));
  return {data, size};
}

bool Extend(X509* certificate, X509* issuer, int id, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> extension(
      X509V3_EXT_conf_nid(nullptr, &context, id, value));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

// Built one by one, since OpenSSL's text form gives commas in a name a meaning.
bool AddHosts(X509* certificate, const std::vector<std::string>& hosts) {
  const std::unique_ptr<GENERAL_NAMES, FreeWith<GENERAL_NAMES_free>> names(GENERAL_NAMES_new());
  for (const std::string& host : hosts) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_IPADD, host.c_str(), 0);
    if (name == nullptr) {
      ERR_clear_error();
      name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_DNS, host.c_str(), 0);
    }
    if (name == nullptr || sk_GENERAL_NAME_push(names.get(), name) == 0) return false;
  }
  return X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0) == 1;
}

// Everything but the dates, the purpose and the signature. Without `issuer` it is its own.
Certificate Draft(const std::string& common_name, EVP_PKEY* key, X509* issuer) {
  Certificate certificate(X509_new());
  X509* draft = certificate.get();
  if (draft == nullptr || key == nullptr) return nullptr;
  if (issuer == nullptr) issuer = draft;
  const bool ok = X509_set_version(draft, X509_VERSION_3) == 1 &&
                  ASN1_INTEGER_set_uint64(X509_get_serialNumber(draft), RandomUint64() | 1) == 1 &&
                  X509_NAME_add_entry_by_txt(X509_get_subject_name(draft), "CN", MBSTRING_ASC,
                                             AsBytes(common_name).data(),
                                             static_cast<int>(common_name.size()), -1, 0) == 1 &&
                  X509_set_issuer_name(draft, X509_get_subject_name(issuer)) == 1 &&
                  X509_set_pubkey(draft, key) == 1 &&
                  Extend(draft, issuer, NID_subject_key_identifier, "hash") &&
                  Extend(draft, issuer, NID_authority_key_identifier, "keyid:always");
  return ok ? std::move(certificate) : nullptr;
}

Result<KeyPair> ToPem(X509* certificate, EVP_PKEY* key) {
  const Buffer certificate_text(BIO_new(BIO_s_mem()));
  const Buffer key_text(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_X509(certificate_text.get(), certificate) != 1 ||
      PEM_write_bio_PrivateKey(key_text.get(), key, nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return OpenSslError("cannot encode a certificate");
  }
  return KeyPair{TextOf(certificate_text), TextOf(key_text)};
}

WallTime TimeOf(const ASN1_TIME* time) {
  constexpr time_t kLatest = 9'000'000'000;  // WallTime ends in 2262.
  tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return WallTime(std::chrono::seconds(std::clamp<time_t>(timegm(&parts), -kLatest, kLatest)));
}

}  // namespace

Result<KeyPair> CreateAuthority() {
  const Key key(EVP_EC_gen("P-256"));
  const Certificate certificate = Draft("Sonde CA " + ToHex(RandomBytes(4)), key.get(), nullptr);
  X509* ca = certificate.get();
  // Fixed dates, so that a wrong clock on the first start cannot spoil it. RFC 5280 gives the
  // second the meaning "does not expire".
  const bool ok = ca != nullptr &&
                  ASN1_TIME_set_string_X509(X509_getm_notBefore(ca), "19700101000000Z") == 1 &&
                  ASN1_TIME_set_string_X509(X509_getm_notAfter(ca), "99991231235959Z") == 1 &&
                  Extend(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                  Extend(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                  X509_sign(ca, key.get(), EVP_sha256()) > 0;
  if (!ok) return OpenSslError("cannot create the certificate authority");
  return ToPem(ca, key.get());
}

// Stored as one value, so that no crash can part the key from its certificate.
Result<KeyPair> LoadAuthority(CredentialStore& store) {
  SONDE_ASSIGN(const KeyPair fresh, CreateAuthority());
  SONDE_ASSIGN(const auto pem, store.SetOnce("authority", fresh.certificate + fresh.private_key));
  const size_t key = pem.rfind("-----BEGIN ");
  if (key == std::string::npos) return Fail("the stored certificate authority is damaged");
  return KeyPair{pem.substr(0, key), pem.substr(key)};
}

Result<CertificateFacts> DescribeCertificate(const std::string& pem) {
  const Certificate certificate(PEM_read_bio_X509(Reading(pem).get(), nullptr, nullptr, nullptr));
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  if (!certificate || X509_digest(certificate.get(), EVP_sha256(), digest.data(), nullptr) != 1) {
    return OpenSslError("cannot read the certificate");
  }
  return CertificateFacts{ToHex(AsText(digest)), TimeOf(X509_get0_notBefore(certificate.get())),
                          TimeOf(X509_get0_notAfter(certificate.get()))};
}

Result<KeyPair> IssueServerCertificate(const KeyPair& authority,
                                       const std::vector<std::string>& hosts, WallTime now) {
  const Certificate ca(
      PEM_read_bio_X509(Reading(authority.certificate).get(), nullptr, nullptr, nullptr));
  const Key ca_key(
      PEM_read_bio_PrivateKey(Reading(authority.private_key).get(), nullptr, nullptr, nullptr));
  if (!ca || !ca_key) return OpenSslError("cannot read the certificate authority");

  const Key key(EVP_EC_gen("P-256"));
  const Certificate certificate = Draft("Sonde controller", key.get(), ca.get());
  X509* server = certificate.get();
  time_t seconds = std::chrono::system_clock::to_time_t(now);
  const bool ok =
      server != nullptr &&
      X509_time_adj_ex(X509_getm_notBefore(server), -kBackdatedDays, 0, &seconds) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(server), kServerDays - kBackdatedDays, 0, &seconds) !=
          nullptr &&
      Extend(server, ca.get(), NID_basic_constraints, "critical,CA:FALSE") &&
      Extend(server, ca.get(), NID_key_usage, "critical,digitalSignature") &&
      Extend(server, ca.get(), NID_ext_key_usage, "serverAuth") && AddHosts(server, hosts) &&
      X509_sign(server, ca_key.get(), EVP_sha256()) > 0;
  if (!ok) return OpenSslError("cannot issue the server's certificate");
  SONDE_ASSIGN(KeyPair pair, ToPem(server, key.get()));
  pair.certificate += authority.certificate;
  return pair;
}

}  // namespace sonde
