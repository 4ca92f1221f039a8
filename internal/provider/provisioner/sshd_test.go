//go:build unix

package provisioner

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/crypto/ssh"

	"loam/internal/testing/testenv"
)

type keyPair struct {
	ssh.Signer
	raw             ed25519.PrivateKey
	private, public string
}

func newKey(t *testing.T) keyPair {
	_, raw, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(raw)
	check(t, err)
	encoded, err := ssh.MarshalPrivateKey(raw, "")
	check(t, err)
	return keyPair{signer, raw, string(pem.EncodeToMemory(encoded)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))}
}

func (authority keyPair) certify(t *testing.T, key keyPair, kind uint32, principal string) string {
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	check(t, certificate.SignCert(rand.Reader, authority))
	return string(ssh.MarshalAuthorizedKey(certificate))
}

func writeFile(t *testing.T, path, content string) string {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// listen serves each connection to a new address, until the test ends.
func listen(t *testing.T, network, address string, serve func(net.Conn)) net.Addr {
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr()
}

func loopbackPort(t *testing.T, serve func(net.Conn)) cty.Value {
	return cty.NumberIntVal(int64(listen(t, "tcp", "127.0.0.1:0", serve).(*net.TCPAddr).Port))
}

// sshd is OpenSSH's server on loopback, which lets the current user in.
type sshd struct {
	dir, user                     string
	hostKey, userKey, authority   keyPair
	connections, refuseFirstTimes atomic.Int32
	// login holds the connection arguments that get in.
	login args
}

func startSSHD(t *testing.T) *sshd {
	program := testenv.SSHD(t)
	testenv.Program(t, "scp")
	me, err := user.Current()
	check(t, err)
	s := &sshd{dir: t.TempDir(), user: me.Username, hostKey: newKey(t), userKey: newKey(t), authority: newKey(t)}
	file := func(name, content string) string { return writeFile(t, filepath.Join(s.dir, "etc", name), content) }
	config := file("config", fmt.Sprintf(
		"HostKey %s\nHostCertificate %s\nAuthorizedKeysFile %s\nTrustedUserCAKeys %s\n"+
			"StrictModes no\nMaxAuthTries 3\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n",
		file("host", s.hostKey.private), file("host-cert", s.authority.certify(t, s.hostKey, ssh.HostCert, "127.0.0.1")),
		file("users", s.userKey.public), file("authority", s.authority.public)))
	port := loopbackPort(t, func(conn net.Conn) {
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			return
		}
		if s.connections.Add(1) > s.refuseFirstTimes.Load() {
			server := exec.Command(program, "-i", "-f", config)
			server.Stdin, server.Stdout = socket, socket
			_ = server.Run() // a failure shows at the client
		}
		_ = socket.Close()
	})
	s.login = args{
		"host": str("127.0.0.1"), "port": port, "user": str(s.user), "private_key": str(s.userKey.private),
		"agent": cty.False, "timeout": str("20s"), "script_path": str(filepath.Join(s.dir, "it's $a script %RAND%")),
	}
	return s
}
