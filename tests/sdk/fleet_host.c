// A busy program with the SDK, configured by the environment, whose policy allows only the label
// `tenant`. It prints the SDK's log. Once the file `go` exists, it spends half a second of CPU time
// in `measured`, and says so. Once the file `fire` exists, it does that both before and after it
// fires the trigger "slow".
#include <sonde/sonde.h>
#include <stdio.h>
#include <unistd.h>

#include "../workloads/spin.h"

static void on_log(void* context, int level, const char* line) {
  (void)context;
  (void)level;
  fprintf(stderr, "%s\n", line);
}

FRAME void measured(void) {
  spin(0.5);
  fputs("measured\n", stderr);
}

static void fire(void) {
  measured();
  const int first = sonde_trigger("slow");
  const int second = sonde_trigger("slow");
  const int other = sonde_trigger("other");
  measured();
  fprintf(stderr, "fired: %d %d %d %d\n", first, second, other, sonde_trigger(NULL));
}

int main(void) {
  fprintf(stderr, "with no agent: %d\n", sonde_trigger("slow"));
  const sonde_options options = {.size = sizeof options, .label_keys = "tenant", .log = on_log};
  if (sonde_label_set("tenant", "acme") != 0 || sonde_label_set("email", "alice") != 0 ||
      sonde_start(&options) != 0) {
    fprintf(stderr, "%s\n", sonde_last_error());
    return 1;
  }
  for (;;) {
    if (unlink("go") == 0) measured();
    if (unlink("fire") == 0) fire();
    spin(0.01);
  }
}
