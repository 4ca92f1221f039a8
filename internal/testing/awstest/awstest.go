// Package awstest lets a test use the real AWS provider against moto, in a network namespace that has only loopback.
package awstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"loam/internal/testing/backendservers"
	"loam/internal/testing/testenv"
)

// Cloud is an empty AWS account in a moto server.
type Cloud struct {
	// Env is the whole environment for an engine: a new home, fake keys, moto as every endpoint, and the mirror of providers.
	Env []string

	python string
}

// Run runs the calling test or benchmark, which must be a top-level one, again in a process that has
// a network of its own. There it calls the body. The test is skipped except on Linux.
func Run(t testing.TB, body func(*Cloud)) {
	mirror, moto := testenv.Mirror(t), testenv.Program(t, "moto_server")
	if found, _ := filepath.Glob(filepath.Join(mirror, "registry.opentofu.org", "hashicorp", "aws", "*")); len(found) == 0 {
		testenv.Missing(t, "the AWS provider of .ci/cloud-servers")
	}
	if !inLoopbackNetwork(t) {
		return
	}
	server, home := backendservers.Moto(t), t.TempDir()
	settings := filepath.Join(home, "cli.tfrc")
	if err := os.WriteFile(settings, []byte("provider_installation {\nfilesystem_mirror { path = \""+mirror+"\" }\n}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	body(&Cloud{python: filepath.Join(filepath.Dir(moto), "python"), Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TF_CLI_CONFIG_FILE=" + settings, "CHECKPOINT_DISABLE=1",
		"AWS_ACCESS_KEY_ID=fake", "AWS_SECRET_ACCESS_KEY=fake", "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=2", "AWS_ENDPOINT_URL=" + server,
		"HTTP_PROXY=" + server, // S3 puts names in front of the endpoint's host.
	}})
}

// Call changes the account by hand, with a method of boto3 and its arguments as a JSON object. It works in a cleanup too.
func (c *Cloud) Call(t testing.TB, service, method, arguments string) {
	t.Helper()
	const script = "import boto3, json, sys; getattr(boto3.client(sys.argv[1]), sys.argv[2])(**json.loads(sys.argv[3]))"
	cmd := exec.Command(c.python, "-c", script, service, method, arguments)
	cmd.Env = c.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %s %s: %v\n%s", service, method, arguments, err, out)
	}
}
