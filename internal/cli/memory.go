package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// ballastSize counts as live, so that some garbage may pile up in even the smallest heap.
	ballastSize = 40 << 20
	// The first collection comes at this percentage of 4 MB, which leaves 32 MB beside the ballast.
	firstGCPercent = 1800
	// Garbage may reach mostGCPercent of the live heap, but beyond mostRoom only leastGCPercent.
	leastGCPercent, mostGCPercent, mostRoom = 25, 60, 256 << 20
)

// ballast is never touched, so it takes no real memory. A high percentage in its place would
// still be in force just after a large state is read, and let the heap grow to many times that.
var ballast []byte

// tuneCollector spends memory where that is cheap. With Go's default, a small
// run spends a fifth of its time collecting, and a large one doubles its memory.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && ballast == nil {
		debug.SetGCPercent(firstGCPercent)
		afterCollection() // first, since it would miss a collection that the ballast starts
		ballast = make([]byte, ballastSize)
	}
}

func afterCollection() {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(mostRoom*100/(live[0].Value.Uint64()+1), leastGCPercent), mostGCPercent)))
		afterCollection()
	}, struct{}{})
}
