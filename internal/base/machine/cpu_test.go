package machine_test

import (
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"loam/internal/base/machine"
)

func TestTheGaugeTellsAProcessThatComputesFromOneThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gauge machine.CPUGauge
		var used time.Duration
		gauge.Start(used)
		for _, share := range []float64{0.1, 0.95, 0.5} {
			time.Sleep(time.Second)
			used += time.Duration(share * float64(time.Second) * float64(runtime.GOMAXPROCS(0)))
			if got := gauge.Saturated(func() time.Duration { return used }); got != (share > 0.9) {
				t.Errorf("with %.2f of the cores, saturated is %t", share, got)
			}
		}
	})
}

func TestCPUTimeGrowsWithWork(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	before := machine.CPUTime(os.Getpid())
	for range 10_000_000 { // Each call uses some itself.
		if machine.CPUTime(os.Getpid()) > before {
			return
		}
	}
	t.Error("it stayed at", before)
}
