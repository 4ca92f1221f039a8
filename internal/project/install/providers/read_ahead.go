package providers

import (
	"errors"
	"io"
)

// readAheadSize is small enough to stay in the processor's cache.
const readAheadSize = 256 << 10

// readAhead reads one part while the last is being written. Reading is a fifth of the time
// that hashing takes, inflating is several times as much, and a provider can exceed a gigabyte.
type readAhead struct{ io.Reader }

// WriteTo implements io.WriterTo.
func (r readAhead) WriteTo(w io.Writer) (total int64, err error) {
	const buffers = 4
	free, full := make(chan []byte, buffers), make(chan []byte, buffers)
	for range buffers {
		free <- make([]byte, readAheadSize)
	}
	defer func() { // The caller may close the reader next.
		close(free)
		for range full { //nolint:revive // It only waits.
		}
	}()
	var readErr error
	go func() {
		defer close(full)
		for buffer := range free {
			var n int
			n, readErr = r.Read(buffer[:cap(buffer)])
			full <- buffer[:n]
			if readErr != nil {
				return
			}
		}
	}()
	for part := range full {
		n, err := w.Write(part)
		total += int64(n)
		if err != nil {
			return total, err
		}
		free <- part
	}
	if errors.Is(readErr, io.EOF) {
		return total, nil
	}
	return total, readErr
}
