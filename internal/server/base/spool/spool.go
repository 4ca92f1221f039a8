// Package spool keeps the server's memory from growing with the number of clients that send or fetch large data.
//
// A transfer takes as long as its client likes, so it must hold nothing that others wait for. Its data rests in
// memory while a small budget lasts, and otherwise in an encrypted temporary file. Only once an upload has
// arrived whole does it queue for one of the few turns in which the server works on it.
package spool

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"

	"golang.org/x/sync/semaphore"
)

const (
	// blockSize is what each transfer may hold by itself. An upload that is smaller needs no turn.
	blockSize = 64 << 10
	// memoryBudget is for all transfers together, and ordinarySize is the most that one takes of it.
	memoryBudget, ordinarySize = 32 << 20, 4 << 20
	// ordinaryTurns is more than one for each core, because a turn includes waiting for the database.
	ordinaryTurns = 4
)

// Spool is shared by all the transfers of a process.
type Spool struct {
	log    *slog.Logger
	memory *semaphore.Weighted
	// Large uploads have their own turns, so that they do not hold up ordinary ones.
	ordinary, large *semaphore.Weighted
}

// New returns a Spool with turns in proportion to the cores.
func New(log *slog.Logger) *Spool {
	cores := int64(runtime.GOMAXPROCS(0))
	return &Spool{log, semaphore.NewWeighted(memoryBudget), semaphore.NewWeighted(ordinaryTurns * cores), semaphore.NewWeighted(cores)}
}

// Data is the data of one transfer. Close gives up all that it holds.
type Data struct {
	io.Reader
	// size is negative if only a part could be spooled. The rest is then read from its source.
	size    int64
	release []func()
}

// Close never fails.
func (d *Data) Close() error {
	for _, release := range d.release {
		release()
	}
	d.release = nil
	return nil
}

// Receive reads an upload to its end, and then waits for a turn, which lasts until Close. The size is what the client
// announced, or negative. An upload that exceeds the limit, or finds no room on disk, goes on at once, without a turn.
func (s *Spool) Receive(ctx context.Context, upload io.Reader, size, limit int64) (*Data, error) {
	d, err := s.receive(upload, size, limit)
	if err == nil && d.size >= blockSize {
		turns := s.ordinary
		if d.size > ordinarySize {
			turns = s.large
		}
		if err = turns.Acquire(ctx, 1); err == nil {
			d.release = append(d.release, func() { turns.Release(1) })
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (s *Spool) receive(upload io.Reader, size, limit int64) (*Data, error) {
	d := &Data{size: size}
	if size < 0 || !s.reserve(d) {
		return d, s.toFile(d, upload, limit)
	}
	content := make([]byte, size)
	d.Reader = bytes.NewReader(content)
	if _, err := io.ReadFull(upload, content); errors.Is(err, io.EOF) {
		return d, io.ErrUnexpectedEOF
	} else if err != nil {
		return d, err
	}
	return d, nil
}

// Park is for a download that is in memory. If the budget is used up, it moves that to a file.
func (s *Spool) Park(download *bytes.Reader) *Data {
	d := &Data{Reader: download, size: download.Size()}
	if !s.reserve(d) {
		_ = s.toFile(d, download, d.size) // Only reading can fail.
	}
	return d
}

// reserve reports whether d may be in memory. It never waits.
func (s *Spool) reserve(d *Data) bool {
	size := d.size
	if size < blockSize {
		return true
	}
	if size > ordinarySize || !s.memory.TryAcquire(size) {
		return false
	}
	d.release = append(d.release, func() { s.memory.Release(size) })
	return true
}

// toFile makes d read what source has. Whatever is short of a whole block at the end stays in memory.
func (s *Spool) toFile(d *Data, source io.Reader, limit int64) error {
	file := &secretFile{}
	d.release = append(d.release, file.close)
	block := make([]byte, blockSize)
	for {
		n, err := fill(source, block)
		if errors.Is(err, io.EOF) {
			d.Reader, d.size = io.MultiReader(file.reader(), bytes.NewReader(block[:n])), file.size+int64(n)
			return nil
		} else if err != nil {
			return err
		}
		if file.size <= limit {
			if err = file.append(block); err == nil {
				continue
			}
			s.log.Warn("cannot keep a large transfer in a temporary file, so it takes more memory", "error", err)
		}
		d.Reader, d.size = io.MultiReader(file.reader(), bytes.NewReader(block), source), -1
		return nil
	}
}

// fill is io.ReadFull, except that io.ErrUnexpectedEOF comes only from the source, where it means that an upload was cut off.
func fill(source io.Reader, block []byte) (n int, err error) {
	for n < len(block) && err == nil {
		var more int
		more, err = source.Read(block[n:])
		n += more
	}
	return n, err
}
