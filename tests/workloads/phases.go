// Spends CPU time in each of the named phases in turn, under the label phase=NAME. Most phases keep
// the runtime busy in one of the places where it leaves the goroutine's stack.
// Usage: phases PHASE=MILLISECONDS... If CPU_PROFILE is set, runtime/pprof writes to that file.
package main

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Each is called until its time is used up. phases_cgo.go adds to them.
var phases = map[string]func(context.Context){
	"spin":        func(context.Context) { spin(1_000_000) },
	"systemstack": walkOwnStack,
	"morestack":   growStacks,
	"gc":          makeGarbage,
	"vdso":        readClock,
	"signal":      signalSelf,
	"preempt":     preemptSpinner,
	"exec":        startChild,
	"alternate":   alternateValues,
	"many":        manyLabels,
	"long":        longLabels,
}

var sink uint64

//go:noinline
func spin(rounds int) {
	state := uint64(1)
	for i := 0; i < rounds; i++ {
		state = state*6364136223846793005 + 1
	}
	atomic.StoreUint64(&sink, state)
}

func walkOwnStack(context.Context) {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func descend(depth int) byte {
	var frame [2048]byte
	if depth > 0 {
		frame[depth] = descend(depth - 1)
	}
	return frame[depth/2]
}

func growStack(done chan byte) { done <- descend(40) }

func growStacks(context.Context) {
	done := make(chan byte)
	for i := 0; i < 100; i++ {
		go growStack(done)
		<-done
	}
}

type node struct{ next *node }

var garbage *node

func makeGarbage(context.Context) {
	garbage = nil
	for i := 0; i < 200_000; i++ {
		garbage = &node{garbage}
	}
}

func readClock(context.Context) {
	for i := 0; i < 10_000; i++ {
		time.Now()
	}
}

// The runtime handles SIGURG, and does nothing with one that it did not ask for.
func signalSelf(context.Context) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, thread := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 1000; i++ {
		syscall.Tgkill(process, thread, syscall.SIGURG)
	}
}

// It calls nothing, so only a signal can stop it.
func spinUntil(stop *uint32) {
	for atomic.LoadUint32(stop) == 0 {
	}
}

func preemptSpinner(context.Context) {
	var stop uint32
	go spinUntil(&stop)
	var statistics runtime.MemStats
	for i := 0; i < 20; i++ {
		time.Sleep(time.Microsecond)
		runtime.ReadMemStats(&statistics) // Stops the world.
	}
	atomic.StoreUint32(&stop, 1)
}

func startChild(context.Context) { check(exec.Command("/bin/true").Run()) }

//go:noinline
func underLong(context.Context) { spin(200_000) }

//go:noinline
func underShort(context.Context) { spin(200_000) }

func alternateValues(ctx context.Context) {
	pprof.Do(ctx, pprof.Labels("value", strings.Repeat("long", 50)), underLong)
	pprof.Do(ctx, pprof.Labels("value", "s"), underShort)
}

func manyLabels(ctx context.Context) {
	var labels []string
	for i := 0; i < 20; i++ {
		labels = append(labels, "key"+strconv.Itoa(i), "value"+strconv.Itoa(i))
	}
	pprof.Do(ctx, pprof.Labels(labels...), underShort)
}

func longLabels(ctx context.Context) {
	prefix := strings.Repeat("k", 100)
	text := "x" + strings.Repeat("語", 200)
	pprof.Do(ctx, pprof.Labels(prefix+"1", "first", prefix+"2", "second", "text", text), underLong)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(ctx context.Context, phase func(context.Context), length time.Duration) {
	for end := cpuTime() + length; cpuTime() < end; {
		phase(ctx)
	}
}

func main() {
	if path := os.Getenv("CPU_PROFILE"); path != "" {
		file, err := os.Create(path)
		check(err)
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	for _, argument := range os.Args[1:] {
		parts := strings.Split(argument, "=")
		length, err := time.ParseDuration(parts[1] + "ms")
		check(err)
		pprof.Do(context.Background(), pprof.Labels("phase", parts[0]), func(ctx context.Context) {
			repeat(ctx, phases[parts[0]], length)
		})
	}
}
