package spool

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

const noLimit = 1 << 40

func newSpool() *Spool { return New(slog.New(slog.DiscardHandler)) }

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func receive(t *testing.T, s *Spool, content []byte, size, limit int64) *Data {
	t.Helper()
	d, err := s.Receive(t.Context(), iotest.DataErrReader(bytes.NewReader(content)), size, limit)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func gives(t *testing.T, d *Data, want []byte) {
	t.Helper()
	defer d.Close()
	if got, err := io.ReadAll(d); err != nil || !bytes.Equal(got, want) {
		t.Errorf("of %d bytes, %d or others came back: %v", len(want), len(got), err)
	}
}

func TestDataComesBackWhereverItRests(t *testing.T) {
	temp := t.TempDir()
	for _, dir := range []string{temp, filepath.Join(temp, "missing")} {
		t.Setenv("TMPDIR", dir)
		roomy, full := newSpool(), newSpool()
		full.memory.TryAcquire(memoryBudget)
		for _, size := range []int64{0, 1, blockSize - 1, blockSize, 3*blockSize + 1} {
			content := randomBytes(int(size))
			for _, s := range []*Spool{roomy, full} {
				gives(t, receive(t, s, content, size, noLimit), content)
				gives(t, receive(t, s, content, -1, noLimit), content)
				gives(t, receive(t, s, content, -1, 1), content)
				gives(t, s.Park(bytes.NewReader(content)), content)
			}
		}
		if !roomy.memory.TryAcquire(memoryBudget) {
			t.Error("some of the budget was not given back")
		}
	}
	if left, err := os.ReadDir(temp); len(left) > 0 || err != nil {
		t.Errorf("left are %v: %v", left, err)
	}
}

func TestAnUploadThatIsCutOffFails(t *testing.T) {
	for _, sent := range []int{0, 10, blockSize, blockSize + 10} {
		for _, size := range []int64{-1, 2 * blockSize, 2 * ordinarySize} {
			upload := io.MultiReader(bytes.NewReader(randomBytes(sent)), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err := newSpool().Receive(t.Context(), upload, size, noLimit); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d of %d bytes: %v", sent, size, err)
			}
		}
	}
}

func TestTheFileIsEncryptedAndSurvivesAFailedWrite(t *testing.T) {
	var f secretFile
	defer f.close()
	plain := bytes.Repeat([]byte("a secret"), blockSize/8)
	if err := f.append(bytes.Clone(plain)); err != nil {
		t.Fatal(err)
	}
	if stored, err := io.ReadAll(io.NewSectionReader(f.file, 0, f.size)); err != nil || bytes.Contains(stored, []byte("secret")) {
		t.Errorf("the file is not encrypted: %v", err)
	}
	_ = f.file.Close()
	if block := bytes.Clone(plain); f.append(block) == nil || !bytes.Equal(block, plain) || f.size != blockSize {
		t.Error("a failed write has changed the block or the size")
	}
}

func TestStalledUploadsHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpool()
		for range 2*memoryBudget/ordinarySize + ordinaryTurns*runtime.GOMAXPROCS(0) {
			for _, size := range []int64{ordinarySize, 2 * ordinarySize} {
				stalled, sender := io.Pipe()
				defer sender.CloseWithError(io.ErrUnexpectedEOF)
				go func() { _, _ = s.Receive(t.Context(), stalled, size, noLimit) }()
			}
		}
		synctest.Wait()
		for _, content := range [][]byte{randomBytes(ordinarySize), randomBytes(ordinarySize + 1)} {
			gives(t, receive(t, s, content, int64(len(content)), noLimit), content)
		}
	})
}

func TestLargeUploadsWaitOnlyForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, large := newSpool(), randomBytes(ordinarySize+1)
		s.large.TryAcquire(int64(runtime.GOMAXPROCS(0) - 1))
		working := receive(t, s, large, -1, noLimit)
		impatient, cancel := context.WithCancel(t.Context())
		results := make(chan error, 2)
		for _, ctx := range []context.Context{impatient, t.Context()} {
			go func() {
				d, err := s.Receive(ctx, bytes.NewReader(large), -1, noLimit)
				if err == nil {
					gives(t, d, large)
				}
				results <- err
			}()
		}
		gives(t, receive(t, s, large[:ordinarySize], -1, noLimit), large[:ordinarySize])
		if synctest.Wait(); len(results) > 0 {
			t.Fatal("an upload did not wait for a turn")
		}
		cancel()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("the client that left got %v", err)
		}
		gives(t, working, large)
		if err := <-results; err != nil {
			t.Error(err)
		}
	})
}
