// otel_loader LIBRARY MODE works for a while, then loads a build of otel_writer.c and runs it.
#include <dlfcn.h>

#include "spin.h"

int main(int argc, char** argv) {
  spin(0.02);
  void* library = argc == 3 ? dlopen(argv[1], RTLD_LAZY) : NULL;
  return library ? ((int (*)(const char*))dlsym(library, "otel_run"))(argv[2]) : 2;
}
