// Publishes labels by OpenTelemetry's specifications (OTEPs 4719 and 4947), without any of Sonde.
// It is built as a program and as libraries, to have each model of thread-local storage.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

__thread char otel_padding[24] __attribute__((aligned(64))) = {1};  // Makes the offset matter.
__thread void* volatile otel_thread_ctx_v1;

static volatile struct {
  char signature[8];
  uint32_t version, size;
  uint64_t stamp;
  const char* payload;
} * context;

#define SCHEMA "\x0a\x00\x12\x2e\x0a\x1athreadlocal.schema_version\x12\x10\x0a\x0etlsdesc_v1_dev"
#define KEY_MAP "\x0a\x1dthreadlocal.attribute_key_map"
static const char one_key[] = SCHEMA "\x12\x2c" KEY_MAP "\x12\x0b\x2a\x09\x0a\x07\x0a\x05route";
static const char two_keys[] =
    SCHEMA "\x12\x34" KEY_MAP "\x12\x13\x2a\x11\x0a\x07\x0a\x05route\x0a\x06\x0a\x04user";

static void publish(const char* payload, size_t size) {
  static uint64_t stamp;
  if (!context) {
    const int fd = memfd_create("OTEL_CTX", 0);
    if (ftruncate(fd, 32) != 0) _exit(1);
    context = mmap(NULL, 32, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    memcpy((void*)context, "OTEL_CTX\2\0\0", 12);
  }
  context->stamp = 0;
  context->payload = payload;
  context->size = size;
  context->stamp = ++stamp;
}

static void attach(int valid, const char* entries, uint16_t size) {
  static __thread _Alignas(2) char record[64];
  otel_thread_ctx_v1 = NULL;
  KEEP_FRAME();
  memcpy(record, "ABCDEFGHIJKLMNOPabcdefgh", 25);  // The next line replaces its zero.
  record[24] = valid;
  memcpy(record + 26, &size, 2);
  memcpy(record + 28, entries, size);
  KEEP_FRAME();
  otel_thread_ctx_v1 = record;
}
#define ATTACH(valid, entries) attach(valid, entries, sizeof(entries) - 1)

// Each has a constant of its own, so that the compiler keeps them apart.
FRAME void in_home(void) { spin(0.15); }
FRAME void in_shop(void) { spin(0.151); }
FRAME void in_invalid(void) { spin(0.031); }
FRAME void in_untouched(void) { spin(0.032); }
FRAME void in_unnamed(void) { spin(0.033); }
FRAME void in_wild(void) { spin(0.034); }

static void* untouched(void* unused) {
  in_untouched();
  return unused;
}

static void* shop(void* unused) {
  publish(two_keys, sizeof two_keys - 1);
  ATTACH(1, "\0\4/old\1\3ann\0\5/shop\1\77cut");  // A duplicate, and an entry that does not fit.
  in_shop();
  return unused;
}

void otel_enter_home(void) {
  publish(one_key, sizeof one_key - 1);
  ATTACH(1, "\0\5/home");
}

// `mode` is "phases", "damaged" or "forever".
int otel_run(const char* mode) {
  otel_enter_home();
  if (strcmp(mode, "forever") == 0) {
    puts("ready");
    fflush(stdout);
    for (;;) in_home();
  }
  in_home();
  if (strcmp(mode, "damaged") == 0) {
    ATTACH(1, "\0\5/home\7\1x");
    in_unnamed();
    otel_thread_ctx_v1 = (void*)8;
    in_wild();
    return 0;
  }
  void* (*const bodies[])(void*) = {shop, untouched};
  for (int i = 0; i < 2; ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, bodies[i], NULL);
    pthread_join(thread, NULL);
  }
  ATTACH(0, "\0\5/home");
  in_invalid();
  return 0;
}

#ifdef AS_PROGRAM
int main(int argc, char** argv) { return argc == 2 ? otel_run(argv[1]) : 2; }
#endif
