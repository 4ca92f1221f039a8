package servertest

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// SSHKey makes a key pair in the forms that ssh-keygen writes. The private key holds the comment in clear.
func SSHKey(t testing.TB, comment string) (private, public string) {
	t.Helper()
	open, secret, err := ed25519.GenerateKey(nil)
	Check(t, err)
	block := Must(ssh.MarshalPrivateKey(secret, comment))(t)
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(Must(ssh.NewPublicKey(open))(t))))
}
