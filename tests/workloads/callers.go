// Prints the frames of one call, some of them inlined, as Go's own runtime sees them: first the
// call's distance from the entry of main.main, then a function, file and line for each frame.
package main

import (
	"context"
	"fmt"
	_ "os/user" // Brings in C code when cgo is enabled.
	"reflect"
	"runtime"
	"runtime/pprof"
)

// Set by main: naming main in report would make a cycle, which older compilers do not inline.
var mainEntry uintptr

//go:noinline
func report() {
	pcs := make([]uintptr, 3)
	runtime.Callers(2, pcs)
	fmt.Println(int64(pcs[0] - 1 - mainEntry))
	frames := runtime.CallersFrames(pcs)
	for range pcs {
		frame, _ := frames.Next()
		fmt.Println(frame.Function, frame.File, frame.Line)
	}
}

func inner() { report() }

func middle() { inner() }

//go:noinline
func outer(context.Context) { middle() }

func main() {
	mainEntry = reflect.ValueOf(main).Pointer()
	pprof.Do(context.Background(), pprof.Labels("key", "value"), outer)
}
