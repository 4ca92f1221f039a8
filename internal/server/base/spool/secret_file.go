package spool

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"io"
	"os"
)

// secretFile is a temporary file under a key that only this process ever has. The zero secretFile is empty, and is made on first use.
type secretFile struct {
	file *os.File
	// named is set if the file could not be removed while it is open, as on Windows.
	named   bool
	key     cipher.Block
	writing cipher.Stream
	size    int64
}

func (f *secretFile) create() (err error) {
	key := make([]byte, 32)
	rand.Read(key) //nolint:errcheck // it never fails
	if f.key, err = aes.NewCipher(key); err != nil {
		return err
	}
	if f.file, err = os.CreateTemp("", "loam-transfer-"); err != nil {
		return err
	}
	f.named, f.writing = os.Remove(f.file.Name()) != nil, f.streamAt(0)
	return nil
}

// streamAt is the key's stream from an offset that is a multiple of the cipher's block size.
func (f *secretFile) streamAt(offset int64) cipher.Stream {
	return cipher.NewCTR(f.key, binary.BigEndian.AppendUint64(make([]byte, 8), uint64(offset/aes.BlockSize)))
}

// append overwrites block if it succeeds. After a failure, block and the file's content are as they were, and nothing more may be appended.
func (f *secretFile) append(block []byte) error {
	if f.file == nil {
		if err := f.create(); err != nil {
			return err
		}
	}
	f.writing.XORKeyStream(block, block)
	if _, err := f.file.Write(block); err != nil {
		f.streamAt(f.size).XORKeyStream(block, block)
		return err
	}
	f.size += int64(len(block))
	return nil
}

func (f *secretFile) reader() io.Reader {
	if f.size == 0 {
		return bytes.NewReader(nil)
	}
	return cipher.StreamReader{S: f.streamAt(0), R: io.NewSectionReader(f.file, 0, f.size)}
}

func (f *secretFile) close() {
	if f.file == nil {
		return
	}
	_ = f.file.Close() // Its content is no longer needed.
	if f.named {
		_ = os.Remove(f.file.Name())
	}
}
