package command

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"loam/internal/server"
)

const (
	headerTimeout = 10 * time.Second
	// bodyTimeout leaves a slow link the time for the largest state or archive.
	bodyTimeout  = 10 * time.Minute
	idleTimeout  = 2 * time.Minute
	drainTimeout = 20 * time.Second
	// maxFrame is far below the default of 1 MiB, since each connection keeps a buffer for its largest frame.
	maxFrame = 64 << 10
)

// process is the life of a server or a worker.
type process struct {
	in             *invocation
	metricsAddress string
	// idle is set for a server that works on no jobs.
	idle bool
}

func processFlags(in *invocation) *process {
	p := &process{in: in}
	in.StringVar(&p.metricsAddress, "metrics-listen", "", "an `address` at which /metrics and /healthz need no token and no TLS")
	return p
}

// run serves and works until it is told to stop, or a part fails. The work stops first, since runs need the API to finish.
func (p *process) run(ctx context.Context, s *server.Server, sites ...endpoint) error {
	if p.metricsAddress != "" {
		listener, err := net.Listen("tcp", p.metricsAddress)
		if err != nil {
			return err
		}
		fmt.Fprintf(p.in.stdout, "Metrics are at http://%s/metrics\n", listener.Addr())
		sites = append(sites, endpoint{listener, nil, s.MonitorHandler()})
	}
	group, stopping := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	for _, endpoint := range sites {
		group.Go(func() error { return endpoint.serve(serving, p.in.log) })
	}
	group.Go(func() error {
		defer stopServing()
		if p.idle {
			<-stopping.Done()
			return nil
		}
		return s.Work(stopping)
	})
	<-stopping.Done()
	p.in.log.Info("stopping; a second signal ends the process at once")
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// endpoint is a handler at an address.
type endpoint struct {
	listener net.Listener
	tls      *tls.Config
	handler  http.Handler
}

// serve answers until ctx ends, and then lets the requests in progress finish.
func (s endpoint) serve(ctx context.Context, log *slog.Logger) error {
	web := &http.Server{
		Handler: s.handler, TLSConfig: s.tls, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: bodyTimeout, IdleTimeout: idleTimeout,
		HTTP2: &http.HTTP2Config{MaxReadFrameSize: maxFrame},
	}
	failed := make(chan error, 1)
	go func() {
		if s.tls == nil {
			failed <- web.Serve(s.listener)
		} else {
			failed <- web.ServeTLS(s.listener, "", "")
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := web.Shutdown(draining); err != nil {
		log.Warn("cutting off the requests that have not finished")
	}
	return web.Close()
}
