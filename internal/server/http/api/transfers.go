package api

import (
	"bytes"
	"io"

	"loam/internal/server/base/spool"
	"loam/internal/server/base/store"
)

// spooled is for a route whose request may hold a state or a frame of a journal.
func (r Route) spooled() Route {
	handle := r.handle
	r.handle = func(c *call) error {
		body := &spooledBody{call: c, source: c.r.Body}
		defer body.Close()
		c.r = c.r.WithContext(c.r.Context()) // The server needs the first request's body as it is.
		c.r.Body = body
		return handle(c)
	}
	return r
}

// spooledBody takes the upload only on the first read, by when the handler has checked the caller's right.
type spooledBody struct {
	call   *call
	source io.Reader
	data   *spool.Data
	err    error
}

func (b *spooledBody) Read(p []byte) (int, error) {
	if c := b.call; b.data == nil && b.err == nil {
		b.data, b.err = c.api.Spool.Receive(c, b.source, c.r.ContentLength, c.api.States.MaxSize)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.data.Read(p)
}

func (b *spooledBody) Close() error {
	if b.data == nil {
		return nil
	}
	return b.data.Close()
}

// park keeps slow readers from filling the memory. A stream of chunks holds only one at a time anyway.
func (c *call) park(download store.Stream) io.ReadCloser {
	if whole, ok := download.Reader.(*bytes.Reader); ok {
		return c.api.Spool.Park(whole)
	}
	return io.NopCloser(download)
}
