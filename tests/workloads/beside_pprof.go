// Spins in many goroutines while both runtime/pprof and libsonde record it.
// Usage: beside_pprof LIBSONDE SONDE_OUTPUT PPROF_OUTPUT
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
)

//go:noinline
func work() (state uint64) {
	for i := 0; i < 20_000_000; i++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

func main() {
	file, err := os.Create(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		log.Fatal(err)
	}
	startSonde(os.Args[1])
	var group sync.WaitGroup
	for i := 0; i < 40; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	runtime.GC() // Has to preempt them, by a signal.
	group.Wait()
	stopSonde(os.Args[2])
	pprof.StopCPUProfile()
}
