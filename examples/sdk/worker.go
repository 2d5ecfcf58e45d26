// Joins a fleet from Go, through cgo. It serves until it is killed.
//
//	go build worker.go
//	SONDE_CONTROLLER=https://HOST:7420 SONDE_AGENT_TOKEN=$(cat agent.token) ./worker
package main

// #cgo pkg-config: sonde
// #include <stdlib.h>
// #include <sonde/sonde.h>
import "C"

import (
	"crypto/sha256"
	"log"
	"runtime"
	"unsafe"
)

// Sonde's labels and errors belong to a thread, so the goroutine has to stay on its own.
func withLabel(key, value string, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cKey, cValue := C.CString(key), C.CString(value)
	defer C.free(unsafe.Pointer(cKey))
	defer C.free(unsafe.Pointer(cValue))
	C.sonde_label_set(cKey, cValue)
	defer C.sonde_label_clear(cKey)
	work()
}

func start() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if C.sonde_start(nil) != 0 {
		log.Print("serving without a profiler: ", C.GoString(C.sonde_last_error()))
	}
}

func main() {
	start()
	defer C.sonde_stop()
	block := make([]byte, 1<<20)
	for {
		withLabel("tenant", "acme", func() { block[0] = sha256.Sum256(block)[0] })
	}
}
