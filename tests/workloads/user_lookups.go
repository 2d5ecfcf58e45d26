// Spends its time in the C library through the standard library alone, so that Go links it itself.
package main

import "os/user"

func main() {
	for i := 0; i < 40_000; i++ {
		if _, err := user.LookupGroupId("0"); err != nil {
			panic(err)
		}
	}
}
