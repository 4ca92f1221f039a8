package machine

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// CPUTime is how much a process has used so far. It is zero on a system without Linux's /proc.
func CPUTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	// These count from the field after the program's name, which may itself hold spaces.
	const userField, systemField = 11, 12
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= systemField {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * tick
}

// CPUGauge tells whether a process keeps most of the cores busy. It is not safe for concurrent use.
type CPUGauge struct {
	since     time.Time
	used      time.Duration
	saturated bool
}

// Start begins to watch a process that has used so much. Until the gauge has watched for long enough to tell, it says yes.
func (g *CPUGauge) Start(used time.Duration) {
	*g = CPUGauge{since: time.Now(), used: used, saturated: true}
}

// Saturated is given a way to get the process's CPU time, which it uses now and then.
func (g *CPUGauge) Saturated(cpuTime func() time.Duration) bool {
	const period, most = 50 * time.Millisecond, 0.75
	if passed := time.Since(g.since); passed >= period {
		used := cpuTime()
		g.saturated = float64(used-g.used) > most*float64(passed)*float64(runtime.GOMAXPROCS(0))
		g.since, g.used = time.Now(), used
	}
	return g.saturated
}
