package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"

	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/net/netutil"

	"loam/internal/server/base/fault"
)

const (
	agentSocket = "ssh-agent"
	// maxAgentClients bounds the memory that a run can make its worker use.
	maxAgentClients = 16
)

// fixedAgent takes no more keys.
type fixedAgent struct{ agent.Agent }

func (fixedAgent) Add(agent.AddedKey) error { return errors.ErrUnsupported }

// serveAgent signs with a private key at the box's agentSocket, until ctx ends.
// The key stays in this process: a configuration could read a file, even in the source of a module.
func (p *phase) serveAgent(ctx context.Context, private any) error {
	keys := agent.NewKeyring()
	if err := keys.Add(agent.AddedKey{PrivateKey: private}); err != nil {
		return err
	}
	listener, err := p.listenInBox(agentSocket)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = client.Close() })
			go func() {
				defer client.Close()
				_ = agent.ServeAgent(fixedAgent{keys}, client) // it returns an error when the client hangs up
			}()
		}
	}()
	return nil
}

func (p *phase) listenInBox(name string) (net.Listener, error) {
	folder, err := p.root.Open(".")
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	path := filepath.Join(p.box.Dir, name)
	switch runtime.GOOS {
	case "windows":
		return nil, fault.Invalid.Errorf("the workspace has an SSH key, which a worker on Windows cannot use")
	case "linux": // The path of a socket has at most 107 bytes.
		path = fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // By then the path leads elsewhere.
	return netutil.LimitListener(listener, maxAgentClients), nil
}
