package plugin

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"loam/internal/base/environ"
)

// startTimeout is long, since a slow start on a busy machine is no failure. It only ends the wait for a program that hangs.
const startTimeout = 15 * time.Minute

// starting holds a token for each provider that is starting. That keeps a core busy, so more at once would only take more memory.
var starting = make(chan struct{}, runtime.GOMAXPROCS(0)+1)

// endpoint is where a provider listens.
type endpoint struct {
	protocol         int
	network, address string
	security         credentials.TransportCredentials
}

// launch starts a provider and connects to it. This is go-plugin's handshake:
// settings go in the environment, and one line on standard output answers.
func launch(ctx context.Context, env environ.Env, pkg Package, variables []string) (*connection, error) {
	variables = append(variables, "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS=6,5", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000")
	var own *tls.Certificate
	if env.Get("TF_DISABLE_PLUGIN_TLS") == "" {
		var err error
		if own, err = clientCertificate(); err != nil {
			return nil, err
		}
		variables = append(variables, "PLUGIN_CLIENT_CERT="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]})))
	}
	c := newConnection(env, pkg.Addr)
	var err error
	if c.process, err = startProcess(env, pkg.Executable, variables, c.output); err != nil {
		return nil, fmt.Errorf("%w. Run \"loam init\" to install it for this platform", err)
	}
	if err := c.greet(ctx, own); err != nil {
		c.process.kill()
		return nil, fmt.Errorf("%w.%s", err, c.output.lastOutput())
	}
	return c, nil
}

func (c *connection) greet(ctx context.Context, own *tls.Certificate) error {
	select {
	case line := <-c.process.greeting:
		at, err := parseGreeting(line, own)
		if err != nil {
			c.output.keep(line)
			return err
		}
		if at.network == "unix" {
			// One connection is all there will be, so not even SIGKILL leaves the socket behind.
			defer func() { _ = os.Remove(at.address) }()
		}
		return c.dial(ctx, at)
	case <-c.process.exited:
		select {
		case line := <-c.process.greeting:
			c.output.keep(line)
		default:
		}
		return fmt.Errorf("it ended with %s", c.process.cmd.ProcessState)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(startTimeout):
		return fmt.Errorf("it was not ready after %s", startTimeout)
	}
}

// parseGreeting reads 1|PROTOCOL|NETWORK|ADDRESS|grpc|CERTIFICATE.
func parseGreeting(line string, own *tls.Certificate) (endpoint, error) {
	fields := strings.Split(strings.TrimSpace(line), "|")
	if len(fields) < 4 || fields[0] != "1" {
		return endpoint{}, errors.New("its first line is not a provider's greeting")
	}
	at := endpoint{network: fields[2], address: fields[3], security: insecure.NewCredentials()}
	at.protocol, _ = strconv.Atoi(fields[1])
	if at.protocol != 5 && at.protocol != 6 {
		return at, fmt.Errorf("it speaks protocol %s, and Loam speaks 5 and 6; choose another version of it", fields[1])
	}
	if own == nil {
		return at, nil
	}
	if len(fields) < 6 || fields[5] == "" {
		return at, errors.New("it offers no TLS certificate; set TF_DISABLE_PLUGIN_TLS=1 to do without")
	}
	der, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields[5], "="))
	if err != nil {
		return at, fmt.Errorf("its certificate is malformed: %w", err)
	}
	theirs, err := x509.ParseCertificate(der)
	if err != nil {
		return at, fmt.Errorf("its certificate is malformed: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(theirs)
	at.security = credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{*own}, RootCAs: trusted, ServerName: "localhost"})
	return at, nil
}

// clientCertificate proves to providers that a connection is Loam's. P-256 is
// cheap, and unlike Ed25519 is understood by providers built before Go 1.13.
var clientCertificate = sync.OnceValues(func() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
})
