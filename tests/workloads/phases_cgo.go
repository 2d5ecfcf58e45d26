// The phases of phases.go that need C.
package main

/*
#include <pthread.h>

extern void calledFromC(void);

__attribute__((noinline, unused)) static void spin_in_c(int rounds) {
  for (volatile int i = 0; i < rounds; ++i) {
  }
}

__attribute__((noinline, unused)) static void call_back(void) {
  calledFromC();
  spin_in_c(1);  // Prevents a tail call.
}

__attribute__((unused)) static void* thread_in_c(void* unused) {
  spin_in_c(1000000);
  call_back();
  return unused;
}

__attribute__((unused)) static void run_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, thread_in_c, NULL) == 0) pthread_join(thread, NULL);
}
*/
import "C"

import "context"

func init() {
	phases["cgo"] = callC
	phases["callback"] = callThroughC
	phases["crossings"] = crossOften
	phases["thread"] = callFromThread
}

var callbackRounds int

//export calledFromC
func calledFromC() { spin(callbackRounds) }

func callC(context.Context) { C.spin_in_c(1_000_000) }

func callThroughC(context.Context) {
	callbackRounds = 1_000_000
	C.call_back()
}

// Nearly all of its time goes into switching between stacks.
func crossOften(context.Context) {
	callbackRounds = 0
	for i := 0; i < 1000; i++ {
		C.call_back()
	}
}

func callFromThread(context.Context) {
	callbackRounds = 1_000_000
	C.run_thread()
}
