package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/restic/chunker"
)

// Chunks end where their bytes say so, not at fixed places, so a change in the middle leaves the others equal.
const (
	minChunk, maxChunk = 16 << 10, 512 << 10
	averageChunkBits   = 16
	chunkPolynomial    = chunker.Pol(0x3DA3358B4DC173)
	// batchSize is how many bytes of chunks one transaction stores.
	batchSize = 4 << 20
)

// chunkListFormat is the version of chunkList.
const chunkListFormat = 1

// Content is data of any size, as two columns of a row keep it.
type Content struct {
	// Sealed is the data itself if ID is nil, and otherwise a chunkList.
	Sealed []byte  `db:"sealed"`
	ID     *string `db:"content_id"`
}

// Chunked reports whether the data is outside the row.
func (c Content) Chunked() bool { return c.ID != nil }

type chunkList struct {
	Format int      `json:"format"`
	Size   int64    `json:"size"`
	Chunks []string `json:"chunks"`
}

func chunkLabel(id string) string { return "chunk " + id }

// Put prepares data for a row. Up to inline bytes go into the row itself, and more into chunks.
func (db *DB) Put(ctx context.Context, label string, data io.Reader, inline int64) (Content, error) {
	head, err := io.ReadAll(io.LimitReader(data, inline+1))
	if err != nil {
		return Content{}, err
	} else if int64(len(head)) <= inline {
		return Content{Sealed: db.Seal(label, head)}, nil
	}
	return db.PutChunks(ctx, label, io.MultiReader(bytes.NewReader(head), data))
}

// PutChunks stores those chunks of a stream that the database lacks, with little memory. Call it outside a transaction
// if you can, so that other writes go on meanwhile. If the result reaches no row, CollectGarbage removes them.
func (db *DB) PutChunks(ctx context.Context, label string, data io.Reader) (Content, error) {
	id := NewID("content")
	if err := db.Exec(ctx, `INSERT INTO contents (id, created_at) VALUES ($1, $2)`, id, Now()); err != nil {
		return Content{}, err
	}
	cutter := chunker.NewWithBoundaries(strictReader{data}, chunkPolynomial, minChunk, maxChunk)
	cutter.SetAverageBits(averageChunkBits)
	list := chunkList{Format: chunkListFormat}
	for more := true; more; {
		batch := map[string][]byte{}
		for end := list.Size + batchSize; list.Size < end; {
			chunk, err := cutter.Next(nil)
			if errors.Is(err, io.EOF) {
				more = false
				break
			} else if err != nil {
				return Content{}, err
			}
			chunkID := db.digest(chunk.Data)
			batch[chunkID] = chunk.Data
			list.Chunks = append(list.Chunks, chunkID)
			list.Size += int64(len(chunk.Data))
		}
		if err := db.addChunks(ctx, id, batch); err != nil {
			return Content{}, err
		}
	}
	sealed, err := SealJSON(db.Vault, label, list)
	return Content{sealed, &id}, err
}

// strictReader wraps io.ErrUnexpectedEOF, which the chunker would take for the end of the data. An upload that is cut off gives it.
type strictReader struct{ io.Reader }

func (r strictReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the data was cut short: %w", err)
	}
	return n, err
}

// addChunks seals the new chunks before its transaction, for whose end other writes may be waiting.
func (db *DB) addChunks(ctx context.Context, contentID string, chunks map[string][]byte) error {
	ids := slices.Sorted(maps.Keys(chunks)) // so that two writers of the same chunks do not deadlock
	var args Args
	query := `SELECT id FROM chunks WHERE id IN ` + args.List(ids)
	sealed := map[string][]byte{}
	sealMissing := func(ctx context.Context, query string) error {
		var stored []string
		err := db.Select(ctx, &stored, query, args...)
		for _, id := range ids {
			if err == nil && sealed[id] == nil && !slices.Contains(stored, id) {
				sealed[id] = db.Seal(chunkLabel(id), chunks[id])
			}
		}
		return err
	}
	if err := sealMissing(ctx, query); err != nil {
		return err
	}
	if db.listener != nil { // CollectGarbage must not delete those that are found.
		query += ` FOR KEY SHARE`
	}
	return db.Tx(ctx, func(ctx context.Context) error {
		if err := sealMissing(ctx, query); err != nil { // CollectGarbage may have deleted some meanwhile.
			return err
		}
		for _, id := range ids {
			if sealed[id] != nil {
				if err := db.Exec(ctx, `INSERT INTO chunks (id, sealed) VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, sealed[id]); err != nil {
					return err
				}
			}
			if err := db.Exec(ctx, `INSERT INTO content_chunks (content_id, chunk_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, contentID, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// Stream is data that is fetched as it is read.
type Stream struct {
	io.Reader
	Size int64
}

// StreamOf is for data that is at hand.
func StreamOf(data []byte) Stream { return Stream{bytes.NewReader(data), int64(len(data))} }

// Bytes reads all of a stream that has not been read from.
func (s Stream) Bytes() ([]byte, error) {
	data := make([]byte, s.Size)
	_, err := io.ReadFull(s, data)
	return data, err
}

// Stream reverses Put.
func (db *DB) Stream(ctx context.Context, label string, c Content) (Stream, error) {
	if !c.Chunked() {
		data, err := db.Unseal(label, c.Sealed)
		return StreamOf(data), err
	}
	var list chunkList
	if err := UnsealJSON(db.Vault, label, c.Sealed, &list); err != nil {
		return Stream{}, err
	} else if list.Format != chunkListFormat {
		return Stream{}, fmt.Errorf("%s is stored in an unknown format", label)
	}
	fetch := func(id string) ([]byte, error) {
		var sealed []byte
		if err := db.Get(ctx, &sealed, `SELECT sealed FROM chunks WHERE id = $1`, id); errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%s lacks a chunk", label) // A client would take ErrNotFound for an empty state.
		} else if err != nil {
			return nil, err
		}
		return db.Unseal(chunkLabel(id), sealed)
	}
	return Stream{&chunkReader{fetch: fetch, ids: list.Chunks}, list.Size}, nil
}

// ReadAll is Stream for data that is needed whole.
func (db *DB) ReadAll(ctx context.Context, label string, c Content) ([]byte, error) {
	stream, err := db.Stream(ctx, label, c)
	if err != nil {
		return nil, err
	}
	return stream.Bytes()
}

type chunkReader struct {
	fetch  func(id string) ([]byte, error)
	ids    []string
	unread []byte
}

func (r *chunkReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if len(r.ids) == 0 {
			return 0, io.EOF
		}
		if r.unread, err = r.fetch(r.ids[0]); err != nil {
			return 0, err
		}
		r.ids = r.ids[1:]
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
