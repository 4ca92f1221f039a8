//go:build full

package aws

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"loam/internal/testing/awstest"
	"loam/internal/testing/testenv"
)

const thirtyResources = `
provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "part" {
  count      = 29
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}`

// BenchmarkFreshRunner times init and a first plan with a new home and checkout, as in CI. In a cold job the plugin cache
// is empty. In a kept one it has been restored by tar from the cold job of the same tool, and the checkout has a lock file.
func BenchmarkFreshRunner(b *testing.B) {
	engines := map[string]string{"loam": "loam", "tofu": testenv.Program(b, "tofu")}
	awstest.Run(b, func(cloud *awstest.Cloud) {
		for b.Loop() {
			for name, engine := range engines {
				cold, kept := newJob(b, cloud), newJob(b, cloud)
				b.ReportMetric(cold.plan(b, engine), name+"-cold-s")
				cold.run(b, "sh", "-c", `tar -C "$TF_PLUGIN_CACHE_DIR" -ch . | tar -C "$1" -x && cp .terraform.lock.hcl "$2" && sync`, "sh", kept.cache, kept.dir)
				b.ReportMetric(kept.plan(b, engine), name+"-kept-s")
			}
		}
		b.ReportMetric(0, "ns/op")
	})
}

type job struct {
	dir, cache string
	env        []string
}

func newJob(b *testing.B, cloud *awstest.Cloud) job {
	j := job{dir: b.TempDir(), cache: b.TempDir()}
	j.env = slices.Concat(cloud.Env, []string{"HOME=" + b.TempDir(), "TF_PLUGIN_CACHE_DIR=" + j.cache})
	if err := os.WriteFile(filepath.Join(j.dir, "main.tf"), []byte(thirtyResources), 0o600); err != nil {
		b.Fatal(err)
	}
	return j
}

func (j job) plan(b *testing.B, engine string) (seconds float64) {
	began := time.Now()
	j.run(b, engine, "init", "-input=false")
	j.run(b, engine, "plan", "-input=false", "-out=saved")
	return time.Since(began).Seconds()
}

func (j job) run(b *testing.B, name string, args ...string) {
	cmd := exec.CommandContext(b.Context(), name, args...)
	cmd.Dir, cmd.Env = j.dir, j.env
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}
