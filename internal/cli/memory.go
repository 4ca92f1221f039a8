package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// heapRoom is how much garbage may always pile up between collections.
	heapRoom = 32 << 20
	// The collector's target, as a percentage of the live heap, stays between these.
	leastGCPercent, mostGCPercent = 60, 800
	// In a very large heap, garbage may take only mostRoom, or else hugeGCPercent.
	mostRoom, hugeGCPercent = 256 << 20, 25
)

// tuneCollector spends memory where that is cheap. With Go's default, a small
// run spends a fifth of its time collecting, and a large one doubles its memory.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(mostGCPercent)
		afterCollection()
	}
}

func afterCollection() {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		size := live[0].Value.Uint64() + 1
		debug.SetGCPercent(int(min(max(heapRoom*100/size, leastGCPercent), max(mostRoom*100/size, hugeGCPercent), mostGCPercent)))
		afterCollection()
	}, struct{}{})
}
