package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

static void* sonde;

static int start(const char* library) {
  sonde = dlopen(library, RTLD_NOW);
  if (!sonde) return -1;
  return ((int (*)(const char*, int))dlsym(sonde, "sonde_record_start"))("cpu", 1000);
}

static int stop(const char* path) {
  return ((int (*)(const char*))dlsym(sonde, "sonde_record_stop"))(path);
}
*/
import "C"

import "log"

func startSonde(library string) {
	if code := C.start(C.CString(library)); code != 0 {
		log.Fatal("sonde_record_start: ", code)
	}
}

func stopSonde(path string) {
	if code := C.stop(C.CString(path)); code != 0 {
		log.Fatal("sonde_record_stop: ", code)
	}
}
