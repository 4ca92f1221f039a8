// Package machine tells how much memory there is, and how much CPU a process uses.
package machine

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Megabytes is the memory of the machine or, if that is less, of the container. It is very large if neither is known.
var Megabytes = sync.OnceValue(func() int {
	least := uint64(math.MaxInt32)
	for _, find := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := find(); err == nil && bytes > 0 {
			least = min(least, bytes>>20)
		}
	}
	return int(least)
})
