// A program with the SDK inside that links the system's OpenSSL and SQLite, and overrides some of
// their functions. It prints how often those were called once the agent has connected.
#include <openssl/ssl.h>
#include <sonde/sonde.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_int calls;
static atomic_int connected;

int sqlite3_open(const char* filename, sqlite3** ppDb) {
  return sqlite3_open_v2(filename, ppDb, 0, NULL);
}

int sqlite3_open_v2(const char* filename, sqlite3** ppDb, int flags, const char* zVfs) {
  (void)filename, (void)flags, (void)zVfs;
  ++calls;
  *ppDb = NULL;
  return SQLITE_CANTOPEN;
}

SSL* SSL_new(SSL_CTX* ctx) {
  (void)ctx;
  ++calls;
  return NULL;
}

static void on_log(void* context, int level, const char* line) {
  (void)context, (void)level;
  if (strstr(line, "connected to") == line) connected = 1;
}

int main(void) {
  const sonde_options options = {.size = sizeof options, .log = on_log};
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
  if (context == NULL || sqlite3_initialize() != SQLITE_OK) return 1;
  SSL_CTX_free(context);
  // Neither works any more, which must not matter to the SDK's copies.
  OPENSSL_cleanup();
  sqlite3_shutdown();
  if (sonde_start(&options) != 0) return 2;
  while (!connected) usleep(5000);
  sonde_stop();
  printf("%d calls\n", calls);
  return 0;
}
