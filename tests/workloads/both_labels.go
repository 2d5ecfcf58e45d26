// both_labels LIBRARY runs a build of otel_writer.c on a goroutine that has a label of its own.
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

static int run(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  return library ? ((int (*)(const char*))dlsym(library, "otel_run"))("phases") : 2;
}
*/
import "C"

import (
	"context"
	"os"
	"runtime/pprof"
)

func main() {
	pprof.Do(context.Background(), pprof.Labels("tenant", "acme"), func(context.Context) {
		os.Exit(int(C.run(C.CString(os.Args[1]))))
	})
}
