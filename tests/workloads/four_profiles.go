// Writes cpu, heap, mutex and block profiles into the folder that its argument names.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte
var sum uint64

func mix(x uint64) uint64 { return x*6364136223846793005 + 1 }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}

func spin(context.Context) {
	for end := cpuTime() + 100*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sum = mix(sum)
		}
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			time.Sleep(10 * time.Millisecond)
			lock.Unlock()
		}()
	}
	group.Wait()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(os.Args[1] + "/" + name)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	check(pprof.StartCPUProfile(create("cpu")))
	for _, tenant := range []string{"acme", "zeta"} {
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant), spin)
	}
	pprof.StopCPUProfile()
	for size := 16; size < 1<<20; size *= 4 {
		kept = append(kept, make([]byte, size))
	}
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "mutex", "block"} {
		check(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
