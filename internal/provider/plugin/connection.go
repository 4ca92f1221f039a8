package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/machine"
	"loam/internal/base/timing"
	"loam/internal/provider"
	"loam/internal/provider/plugin/wire"
)

// exitGrace is how long a provider has to end by itself.
const exitGrace = 2 * time.Second

// window is large and fixed, which also turns off gRPC's pings to estimate bandwidth.
const window = 16 << 20

// connection carries calls to one provider.
type connection struct {
	addr     addr.Provider
	protocol int
	grpc     *grpc.ClientConn
	// process is nil for a provider that somebody else started.
	process *process
	output  *transcript
	killed  atomic.Bool
	closed  func()
}

// live holds every open *connection as a key.
var live sync.Map

// KillAll ends every provider at once. Their calls in progress fail.
func KillAll() {
	var wg sync.WaitGroup
	for key := range live.Range {
		if c, ok := key.(*connection); ok {
			c.killed.Store(true)
			wg.Go(c.abandon)
		}
	}
	wg.Wait()
}

func newConnection(env environ.Env, p addr.Provider) *connection {
	return &connection{addr: p, output: &transcript{provider: p.Short(), logging: logsWanted(env)}, closed: func() {}}
}

func (c *connection) dial(ctx context.Context, at endpoint) error {
	socket, err := new(net.Dialer).DialContext(ctx, at.network, at.address)
	if err != nil {
		return err
	}
	var used atomic.Bool
	c.protocol = at.protocol
	c.grpc, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the connection was lost")
			}
			return socket, nil
		}),
		grpc.WithTransportCredentials(at.security), grpc.WithDisableRetry(), grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: startTimeout}),
		grpc.WithInitialWindowSize(window), grpc.WithInitialConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	live.Store(c, nil)
	go c.drainStdio()
	return nil
}

// drainStdio reads what a provider prints once it is serving. Left unread, that would block it.
func (c *connection) drainStdio() {
	stream, err := c.grpc.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio")
	if err != nil || stream.SendMsg(&emptypb.Empty{}) != nil {
		return
	}
	const dataField = 2
	lines := lineWriter{line: c.output.add}
	for chunk := new(emptypb.Empty); stream.RecvMsg(chunk) == nil; {
		_, _ = lines.Write(bytesField(chunk.ProtoReflect().GetUnknown(), dataField))
	}
	lines.flush()
}

// path is the full name of a method, given as protocol 6 names it.
func (c *connection) path(method string) string {
	if c.protocol == 6 {
		return "/tfplugin6.Provider/" + method
	}
	switch method {
	case "GetProviderSchema":
		method = "GetSchema"
	case "ValidateProviderConfig":
		method = "PrepareProviderConfig"
	case "ValidateResourceConfig":
		method = "ValidateResourceTypeConfig"
	case "ValidateDataResourceConfig":
		method = "ValidateDataSourceConfig"
	case "ConfigureProvider":
		method = "Configure"
	case "StopProvider":
		method = "Stop"
	}
	return "/tfplugin5.Provider/" + method
}

// time notes the start of a call for -timings, and returns the function that notes its end.
func (c *connection) time(ctx context.Context, method string) (end func()) {
	r := timing.From(ctx)
	if r == nil {
		return func() {}
	}
	subject := ""
	if at := provider.Subject(ctx); at != (addr.Instance{}) {
		subject = at.String()
	}
	return r.Start(timing.Provider(c.addr.Short()), method, subject)
}

func (c *connection) invoke(ctx context.Context, method string, request, response proto.Message) error {
	defer c.time(ctx, method)()
	return c.grpc.Invoke(ctx, c.path(method), request, response)
}

// call returns the provider's own diagnostics, or why no answer came.
func (c *connection) call(ctx context.Context, method string, request, response proto.Message) hcl.Diagnostics {
	if err := c.invoke(ctx, method, request, response); err != nil {
		return c.explain(ctx, method, err)
	}
	return c.reported(ctx, response)
}

// callIfOffered leaves response empty if the provider is older than the method.
func (c *connection) callIfOffered(ctx context.Context, method string, response proto.Message) hcl.Diagnostics {
	err := c.invoke(ctx, method, &emptypb.Empty{}, response)
	if err != nil && status.Code(err) != codes.Unimplemented {
		return c.explain(ctx, method, err)
	}
	return c.reported(ctx, response)
}

func (c *connection) reported(ctx context.Context, response proto.Message) (diags hcl.Diagnostics) {
	if r, ok := response.(interface{ GetDiagnostics() []*wire.Diagnostic }); ok {
		diags = diagnostics(r.GetDiagnostics())
	}
	if r, ok := response.(interface{ GetDeferred() *wire.Deferred }); ok && r.GetDeferred() != nil {
		diags = append(diags, diag.Errorf(diag.Nowhere, "Provider cannot answer yet",
			"The provider %s put this object off until later (%s). Apply what it depends on first: "+
				"-allow-deferral does that in rounds for a resource, and -target or -exclude by hand.",
			c.addr.Short(), r.GetDeferred().GetReason())...)
		if _, isAction := r.(*wire.PlanAction_Response); provider.MayDefer(ctx) && !isAction {
			diags[len(diags)-1].Extra = provider.Deferral{Reason: strings.ToLower(r.GetDeferred().GetReason().String())}
		}
	}
	return diags
}

func (c *connection) explain(ctx context.Context, method string, err error) hcl.Diagnostics {
	switch {
	case ctx.Err() != nil || c.killed.Load():
		return diag.Errorf(diag.Nowhere, "Provider call interrupted", "The %s call to the provider %s was cut short.", method, c.addr.Short())
	case status.Code(err) == codes.Unavailable && c.process != nil && c.process.exitsWithin(exitGrace):
		return diag.Errorf(diag.Nowhere, provider.Crashed,
			"The provider %s ended with %s and did not answer the %s call. Unless something killed it, report this to its maintainers.%s",
			c.addr.Short(), c.process.cmd.ProcessState, method, c.output.lastOutput())
	default:
		return diag.Errorf(diag.Nowhere, "Provider call failed", "The %s call to the provider %s failed: %s", method, c.addr.Short(), status.Convert(err).Message())
	}
}

// CPUTime implements provider.Measured.
func (c *connection) CPUTime() time.Duration {
	if c.process == nil {
		return 0
	}
	return machine.CPUTime(c.process.cmd.Process.Pid)
}

// gone reports whether the process is known to have ended.
func (c *connection) gone() bool {
	if c.process == nil {
		return false
	}
	select {
	case <-c.process.exited:
		return true
	default:
		return false
	}
}

// close lets the provider clean up and end by itself, and kills one that does not.
func (c *connection) close() {
	if c.process != nil {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		// The provider drops the connection instead of answering.
		err := c.grpc.Invoke(ctx, "/plugin.GRPCController/Shutdown", &emptypb.Empty{}, &emptypb.Empty{})
		if code := status.Code(err); code != codes.Unimplemented && code != codes.DeadlineExceeded {
			_ = c.grpc.Close()
			c.process.exitsWithin(exitGrace)
		}
	}
	c.abandon()
}

func (c *connection) abandon() {
	if c.process != nil {
		c.process.kill()
	}
	_ = c.grpc.Close() // fails only when closed already
	if _, wasLive := live.LoadAndDelete(c); wasLive {
		c.closed()
	}
}

func (c *connection) invalid(err error) hcl.Diagnostics {
	return diag.FromError("Invalid answer from the provider", fmt.Errorf("the provider %s broke the protocol: %w", c.addr.Short(), err))
}
