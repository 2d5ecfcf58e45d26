// A small Go program with an inlined call. It is never run.
package main

var total int

func add(n int) {
	for i := 0; i < n; i++ {
		total += i * total
		println(total)
	}
}

func main() { add(total + 3) }
