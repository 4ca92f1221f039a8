package e2e

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"loam/internal/testing/testenv"
)

// BenchmarkFarCloud plans 1,500 objects at 200 ms a read, for Loam and for an installed tofu. The throttled cloud refuses a 25th read at once.
func BenchmarkFarCloud(b *testing.B) {
	for _, cloud := range []struct{ name, readLimit string }{{"far", "0"}, {"throttled", "24"}} {
		benchmarkPlans(b, cloud.name, "No changes", func(b *testing.B, program string) *folder {
			f := newFolder(b, files{"main.tf": "resource \"sim_object\" \"o\" {\ncount = 1500\nname = \"o${count.index}\"\n}\n"})
			f.mustRun(program, "init")
			f.mustRun(program, "apply", "-auto-approve")
			maps.Copy(f.env, map[string]string{"SIM_READ_MS": "200", "SIM_READ_LIMIT": cloud.readLimit})
			return f
		})
	}
}

const awsAlias = `
provider "aws" {
  alias                       = "a%[1]d"
  region                      = "eu-west-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}

resource "aws_vpc" "v%[1]d" {
  provider   = aws.a%[1]d
  cidr_block = "10.%[1]d.0.0/16"
}
`

// BenchmarkAliases plans one new resource under each of 30 configurations of the AWS provider. Run it under "bwrap --unshare-net --dev-bind / /".
func BenchmarkAliases(b *testing.B) {
	testenv.Mirror(b)
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		b.Skip("the AWS provider runs only in a network that has nothing but loopback")
	}
	var text strings.Builder
	for i := range 30 {
		fmt.Fprintf(&text, awsAlias, i)
	}
	benchmarkPlans(b, "aws", "30 to add", func(b *testing.B, program string) *folder {
		f := newFolder(b, files{"main.tf": text.String()})
		f.mustRun(program, "init")
		f.mustRun(program, "validate")
		return f
	})
}

// benchmarkPlans times each engine's plan in the folder that prepare makes. The plan must print its proof.
func benchmarkPlans(b *testing.B, name, proof string, prepare func(b *testing.B, program string) *folder) {
	for _, engine := range []string{"loam", "tofu"} {
		b.Run(name+"/"+engine, func(b *testing.B) {
			program := testenv.Program(b, engine)
			f := prepare(b, program)
			for b.Loop() {
				if out := f.mustRun(program, "plan"); !strings.Contains(out, proof) {
					b.Fatal(out)
				}
			}
		})
	}
}
