package providers

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"loam/internal/base/cachefile"
)

// SHA-256 runs on one core, and a provider can exceed a gigabyte. So the first pass over a large file notes the state
// of the sum after each segment, and a later one checks on all cores that each segment leads from one such checkpoint
// to the next. Every byte is still read, and the chain starts at SHA-256's own first state. Wrong checkpoints, even
// forged ones, therefore cannot give a wrong sum: they only send the file through the single pass again.
const segmentSize = 8 << 20

var errOtherCheckpoints = errors.New("the checkpoints are not those of this file")

// resumableHash is what sha256.New is documented to return.
type resumableHash interface {
	hash.Hash
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

func newResumableHash() resumableHash { return sha256.New().(resumableHash) }

func appendState(to []byte, sum resumableHash) []byte {
	to, _ = sum.AppendBinary(to) // It never fails.
	return to
}

// checkpointedSum is a SHA-256 that notes its checkpoints.
type checkpointedSum struct {
	resumableHash
	inSegment   int
	checkpoints []byte
}

func newCheckpointedSum() *checkpointedSum {
	return &checkpointedSum{resumableHash: newResumableHash()}
}

func (s *checkpointedSum) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n, _ := s.resumableHash.Write(rest[:min(len(rest), segmentSize-s.inSegment)])
		rest, s.inSegment = rest[n:], (s.inSegment+n)%segmentSize
		if s.inSegment == 0 {
			s.checkpoints = appendState(s.checkpoints, s.resumableHash)
		}
	}
	return len(data), nil
}

func (s *checkpointedSum) keep(cache cachefile.Entry) {
	if s.checkpoints != nil {
		cache.Store(s.checkpoints)
	}
}

// checkpointsOf goes by what stays the same when a file is restored on another machine.
func (h hasher) checkpointsOf(path string, size int64) cachefile.Entry {
	return cachefile.New(h.pluginCache, "checkpoints", fmt.Sprintln(segmentSize, size, filepath.Base(path)))
}

// sumFile returns the SHA-256 of a file.
func (h hasher) sumFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	cache := h.checkpointsOf(path, info.Size())
	if info.Size() >= segmentSize {
		if sum, err := sumFromCheckpoints(file, cache.Load()); err == nil {
			return sum, nil
		}
	}
	sum := newCheckpointedSum()
	if _, err := (readAhead{file}).WriteTo(sum); err != nil {
		return nil, err
	}
	sum.keep(cache)
	return sum.Sum(nil), nil
}

func sumFromCheckpoints(file io.ReaderAt, checkpoints []byte) (sum []byte, err error) {
	if len(checkpoints) == 0 {
		return nil, errOtherCheckpoints
	}
	first := appendState(nil, newResumableHash())
	states := slices.AppendSeq([][]byte{first}, slices.Chunk(checkpoints, len(first)))
	last := len(states) - 1
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range last {
		group.Go(func() error {
			reached, err := resume(states[i], io.NewSectionReader(file, int64(i)*segmentSize, segmentSize))
			if err == nil && !bytes.Equal(appendState(nil, reached), states[i+1]) {
				return errOtherCheckpoints
			}
			return err
		})
	}
	end, err := resume(states[last], io.NewSectionReader(file, int64(last)*segmentSize, math.MaxInt64))
	if err := errors.Join(err, group.Wait()); err != nil {
		return nil, err
	}
	return end.Sum(nil), nil
}

// resume adds a segment to the sum that has a state.
func resume(state []byte, segment io.Reader) (resumableHash, error) {
	sum := newResumableHash()
	if err := sum.UnmarshalBinary(state); err != nil {
		return nil, err
	}
	_, err := io.CopyBuffer(sum, segment, make([]byte, readAheadSize/2))
	return sum, err
}
