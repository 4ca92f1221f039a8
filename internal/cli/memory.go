package cli

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// ballastSize is counted as live heap, so that a small run collects rarely.
	ballastSize = 40 << 20
	// The first collection comes at this percentage of 4 MB, which leaves 32 MB beside the ballast.
	firstGCPercent = 1800
	laterGCPercent = 60
	// Garbage takes the process beyond memoryGoal only by a quarter of what is live.
	memoryGoal = 1360 << 20
)

// ballast is never touched, so it takes no real memory. A high percentage in its place would
// multiply whatever is live at one collection, such as a large state that is being read.
var ballast []byte

// tuneCollector spends memory where that is cheap. With Go's default, a small
// run spends a fifth of its time collecting, and a large one doubles its memory.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || ballast != nil {
		return
	}
	debug.SetGCPercent(firstGCPercent)
	debug.SetMemoryLimit(memoryGoal)
	ballast = make([]byte, ballastSize)
	go followLiveHeap()
}

// followLiveHeap adjusts the collector after each collection. It polls, because a cleanup may run a whole collection late.
func followLiveHeap() {
	sample, last := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}, uint64(0)
	for range time.Tick(100 * time.Millisecond) {
		metrics.Read(sample)
		if live := sample[0].Value.Uint64(); live != last {
			last = live
			debug.SetGCPercent(gcPercent(live, sample[1].Value.Uint64()))
			debug.SetMemoryLimit(int64(max(memoryGoal, live+live/4)))
		}
	}
}

// gcPercent leaves room in proportion to the work of a collection, which has to scan only what holds pointers.
// So the text of a large state, which costs it nothing, does not bring garbage of its own size.
func gcPercent(live, scannable uint64) int {
	return int(laterGCPercent * min(live, ballastSize+2*scannable) / live)
}
