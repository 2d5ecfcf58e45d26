// A toy billing service for the demo: it issues invoices for three tenants at a steady pace until
// it is stopped. It knows nothing of Sonde; its labels are those of the standard runtime/pprof.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"log"
	"math/rand"
	"runtime/pprof"
	"sort"
	"time"
)

type call struct {
	Number  int `json:"number"`
	Seconds int `json:"seconds"`
	Cents   int `json:"cents"`
}

type tariff struct {
	prefix         int
	centsPerMinute int
}

// The calls on each tenant's invoice, and so its share of the CPU time: 60%, 30% and 10%.
var tenants = map[string]int{"acme": 1200, "globex": 600, "initech": 200}

var lastChecksum [sha256.Size]byte

// The mistake that a profile should find: a scan of every tariff for every call.
//
//go:noinline
func findTariff(tariffs []tariff, number int) tariff {
	for _, candidate := range tariffs {
		if candidate.prefix == number/10_000 {
			return candidate
		}
	}
	return tariff{centsPerMinute: 50}
}

func issueInvoice(tariffs []tariff, size int) {
	calls := make([]call, size)
	for i := range calls {
		number, seconds := rand.Intn(len(tariffs)*10_000), rand.Intn(600)
		calls[i] = call{number, seconds, findTariff(tariffs, number).centsPerMinute * seconds / 60}
	}
	sort.Slice(calls, func(a, b int) bool { return calls[a].Cents > calls[b].Cents })
	document, err := json.Marshal(calls)
	if err != nil {
		log.Fatal(err)
	}
	lastChecksum = sha256.Sum256(document)
}

func main() {
	tariffs := make([]tariff, 8000)
	for i := range tariffs {
		tariffs[i] = tariff{i, 1 + rand.Intn(40)}
	}
	for {
		start := time.Now()
		for tenant, size := range tenants {
			pprof.Do(context.Background(), pprof.Labels("tenant", tenant), func(context.Context) {
				issueInvoice(tariffs, size)
			})
		}
		// Busy for about a third of the time.
		time.Sleep(2 * time.Since(start))
	}
}
