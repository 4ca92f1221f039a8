package server

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"golang.org/x/sync/errgroup"

	"loam/internal/testing/backendservers"
)

// BenchmarkStateCycles has 200 clients lock, read, write and unlock, each its own workspace, without a pause.
func BenchmarkStateCycles(b *testing.B) {
	onEachDatabase(b, benchStateCycles)
}

func onEachDatabase(b *testing.B, bench func(*testing.B, *server)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, startServer(b)) })
	b.Run("postgres", func(b *testing.B) {
		bench(b, startServer(b, "--database", backendservers.ConnString(backendservers.Postgres(b))))
	})
}

// newStateClient has its own connection and workspace.
func newStateClient(b *testing.B, s *server, name string, resources []byte) *stateClient {
	own := &http.Client{Transport: s.http.Transport.(*http.Transport).Clone()}
	api := must(tfe.NewClient(&tfe.Config{Address: s.url, Token: adminToken, HTTPClient: own}))(b)
	return &stateClient{api: api, id: s.workspace(name, "local").ID, resources: resources}
}

// reportUsage ends the server, and reports its CPU time and, on Linux, its peak memory.
func reportUsage(b *testing.B, s *server) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	if _, err := fmt.Sscan(peak, &kilobytes); err == nil {
		b.ReportMetric(kilobytes/1024, "server-MB")
	}
	s.kill()
	b.ReportMetric((s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()).Seconds(), "server-cpu-s")
}

var pushers = flag.Int("pushers", 30, "the number of clients in BenchmarkLargePushes")

// BenchmarkLargePushes has many clients write a state of 19 MB at once: to an upload URL, and inside the request as older clients do.
func BenchmarkLargePushes(b *testing.B) {
	resources := realisticResources(19e6)
	for _, way := range []string{"upload", "inline"} {
		b.Run(way, func(b *testing.B) {
			onEachDatabase(b, func(b *testing.B, s *server) {
				clients := make([]*stateClient, *pushers)
				for i := range clients {
					name := fmt.Sprint("w", i) // It keeps the states from sharing chunks.
					clients[i] = newStateClient(b, s, name, bytes.ReplaceAll(resources, []byte("platform"), []byte(name)))
					clients[i].inline = way == "inline"
				}
				for b.Loop() {
					var group errgroup.Group
					for _, c := range clients {
						group.Go(func() error { return c.cycle(b.Context()) })
					}
					check(b, group.Wait())
				}
				reportUsage(b, s)
			})
		})
	}
}

func benchStateCycles(b *testing.B, s *server) {
	resources := realisticResources(1 << 20)
	clients := make([]*stateClient, 200)
	for i := range clients {
		clients[i] = newStateClient(b, s, fmt.Sprint("w", i), resources)
		check(b, clients[i].cycle(b.Context()))
		clients[i].took = nil
	}
	group, ctx := errgroup.WithContext(b.Context())
	turns, began := make(chan struct{}), time.Now()
	for _, c := range clients {
		group.Go(func() error {
			for range turns {
				if err := c.cycle(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for b.Loop() {
		select {
		case turns <- struct{}{}:
		case <-ctx.Done():
		}
	}
	close(turns)
	check(b, group.Wait())
	elapsed := time.Since(began)

	var took []time.Duration
	for _, c := range clients {
		took = append(took, c.took...)
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op") // it would leave out the cycles that were under way when the loop ended
	b.ReportMetric(float64(len(took))/elapsed.Seconds(), "cycles/s")
	b.ReportMetric(took[len(took)/2].Seconds(), "p50-s")
	b.ReportMetric(took[len(took)*99/100].Seconds(), "p99-s")
	reportUsage(b, s)
}

// BenchmarkStreamedApply shows what it costs to send the journal: the same apply of 2,000 instant changes, with and without a server.
func BenchmarkStreamedApply(b *testing.B) {
	const source = `resource "terraform_data" "many" { count = 2000 }`
	s, applies := startServer(b), 0
	for _, store := range []string{"local", "server"} {
		b.Run(store, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				f := s.folder(b, "loam", source)
				if applies++; store == "server" {
					f = s.laptop(b, "loam", cloudBlock, s.workspace(fmt.Sprint("w", applies), "local").Name, source)
				}
				b.StartTimer()
				f.run("apply", "-auto-approve").exits(0, "2000 added")
			}
		})
	}
}

// stateClient makes the calls of a stock client, and retries none.
type stateClient struct {
	api       *tfe.Client
	id        string
	resources []byte
	inline    bool
	serial    int64
	took      []time.Duration
}

func (c *stateClient) state() []byte {
	return fmt.Appendf(nil, `{"version":4,"terraform_version":"1.11.5","serial":%d,"lineage":%q,"outputs":{},"resources":[%s]}`, c.serial, c.id, c.resources)
}

func (c *stateClient) cycle(ctx context.Context) error {
	began := time.Now()
	if _, err := c.api.Workspaces.Lock(ctx, c.id, tfe.WorkspaceLockOptions{}); err != nil {
		return err
	}
	if err := c.readBack(ctx); err != nil {
		return err
	}
	if err := c.write(ctx); err != nil {
		return err
	}
	_, err := c.api.Workspaces.Unlock(ctx, c.id)
	c.took = append(c.took, time.Since(began))
	return err
}

func (c *stateClient) write(ctx context.Context) (err error) {
	c.serial++
	upload := tfe.StateVersionUploadOptions{RawState: c.state()}
	upload.Serial, upload.Lineage, upload.MD5 = &c.serial, &c.id, new(fmt.Sprintf("%x", md5.Sum(upload.RawState)))
	if c.inline {
		upload.State = new(base64.StdEncoding.EncodeToString(upload.RawState))
		_, err = c.api.StateVersions.Create(ctx, c.id, upload.StateVersionCreateOptions)
	} else {
		_, err = c.api.StateVersions.Upload(ctx, c.id, upload)
	}
	return err
}

func (c *stateClient) readBack(ctx context.Context) error {
	if c.serial == 0 {
		return nil
	}
	current, err := c.api.StateVersions.ReadCurrent(ctx, c.id)
	if err != nil {
		return err
	}
	data, err := c.api.StateVersions.Download(ctx, current.DownloadURL)
	if err == nil && !bytes.Equal(data, c.state()) {
		return errors.New("the state is not the one that was last written")
	}
	return err
}

// realisticResources are like those of a cloud provider: repeated names, and identifiers that do not compress.
func realisticResources(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var list []byte
	for i := 0; len(list) < size; i++ {
		list = fmt.Appendf(list, `{"module":"module.service[\"s%[1]d\"]","mode":"managed","type":"aws_instance","name":"web",`+
			`"provider":"provider[\"registry.opentofu.org/hashicorp/aws\"]","instances":[{"schema_version":1,"attributes":{`+
			`"id":"i-%016[2]x","arn":"arn:aws:ec2:eu-west-1:123456789012:instance/i-%016[2]x","ami":"ami-%016[3]x","subnet_id":"subnet-%016[4]x",`+
			`"availability_zone":"eu-west-1a","instance_type":"m7i.large","ebs_optimized":true,"monitoring":false,"private_ip":"10.0.%[5]d.%[6]d",`+
			`"root_block_device":[{"delete_on_termination":true,"encrypted":true,"iops":3000,"volume_id":"vol-%016[7]x","volume_size":50}],`+
			`"user_data":"%016[8]x%016[9]x","tags":{"Name":"web-%[1]d","environment":"production","team":"platform"}},`+
			`"sensitive_attributes":[],"private":"eyJzY2hlbWFfdmVyc2lvbiI6IjEifQ==","dependencies":["module.network.aws_subnet.private"]}]},`,
			i, random.Uint64(), random.Uint64(), random.Uint64(), random.IntN(256), random.IntN(256), random.Uint64(), random.Uint64(), random.Uint64())
	}
	return bytes.TrimSuffix(list, []byte(","))
}
