package providers

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestReadAheadCopiesAsAPlainReaderDoes(t *testing.T) {
	source, broken := rand.NewChaCha8([32]byte{}), errors.New("broken")
	for _, size := range []int{0, 1, readAheadSize, readAheadSize + 1, 9*readAheadSize + 7} {
		data := make([]byte, size)
		_, _ = source.Read(data)
		for want, reader := range map[error]io.Reader{
			nil:    iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(data))),
			broken: io.MultiReader(bytes.NewReader(data), iotest.ErrReader(broken)),
		} {
			var got bytes.Buffer
			if n, err := io.Copy(&got, readAhead{reader}); n != int64(size) || !errors.Is(err, want) || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("of %d bytes, copied %d with the error %v", size, n, err)
			}
		}
	}
}
