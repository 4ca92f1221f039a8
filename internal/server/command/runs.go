package command

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"loam/internal/server/run/sandbox"
	"loam/internal/server/run/sandbox/network"
	"loam/internal/server/run/worker"
)

func runFlags(in *invocation, c *worker.Config) {
	*c = worker.Defaults()
	in.Func("runs", "the `number` of plans and applies that this process does at once (default "+strconv.Itoa(c.Concurrency)+")", func(value string) (err error) {
		c.Concurrency, err = strconv.Atoi(value)
		if err != nil || c.Concurrency < 0 || c.Concurrency > 1000 {
			return errors.New("it must be a number from 0 to 1000")
		}
		return nil
	})
	in.StringVar(&c.Engine, "run-engine", "", "the `path` of loam (default: beside this program, or else in PATH)")
	durationFlag(in, &c.TimeLimit, "run-time-limit", "the `time` after which a plan or an apply is interrupted")
	durationFlag(in, &c.Drain, "run-drain", "the `time` that runs have to finish when this process is told to stop")
	in.Func("run-env", "give every run a variable, as `NAME=VALUE`, or as NAME for this process's; may be repeated", func(entry string) error {
		if value, set := os.LookupEnv(entry); set {
			entry += "=" + value
		}
		c.Env = append(c.Env, entry)
		if strings.Index(entry, "=") < 1 {
			return errors.New("it must be NAME=VALUE, or the name of a variable that is set")
		}
		return nil
	})
	in.Func("run-mount", "let every run read a `path`, or with PATH:rw write there too; may be repeated", func(value string) error {
		path, writable := strings.CutSuffix(value, ":rw")
		path, err := filepath.Abs(path)
		c.Mounts = append(c.Mounts, sandbox.Mount{Path: path, Writable: writable})
		if err == nil {
			_, err = os.Stat(path)
		}
		return err
	})
	networkFlags(in, c)
	limitFlags(in, &c.Limits)
	in.BoolVar(&c.Unconfined, "run-unconfined", false, "do runs without a sandbox, so that whoever may plan can do all that this process can")
	in.StringVar(&c.Cache, "run-cache", "", "the `folder` of the provider cache, or "+noCache+" (default: providers in the data directory, or else in the user's cache)")
	sizeFlag(in, &c.CacheSize, "run-cache-size", "the `size` of the provider cache")
}

const noCache = "off"

// cacheFolder is where the provider cache is, or empty for none. The data directory may be empty too.
func cacheFolder(chosen, data string) string {
	switch own, err := os.UserCacheDir(); {
	case chosen == noCache:
		return ""
	case chosen != "":
		return chosen
	case data != "":
		return filepath.Join(data, "providers")
	case err == nil:
		return filepath.Join(own, "loam-server", "providers")
	}
	return ""
}

func networkFlags(in *invocation, c *worker.Config) {
	listFlag(in, &c.Allow, "run-allow", "let runs reach these `addresses` of this machine or its cloud, such as 169.254.169.254,127.0.0.1:8200; may be repeated",
		network.ParseOpening)
	in.BoolVar(&c.HostNetwork, "run-host-network", false, "let runs share this machine's network, with its loopback and its cloud's metadata service")
}

func limitFlags(in *invocation, limits *sandbox.Limits) {
	sizeFlag(in, &limits.Memory, "run-memory", "the `size` of the memory that a run may use")
	sizeFlag(in, &limits.Disk, "run-disk", "the `size` that the files of a run may have")
	sizeFlag(in, &limits.Tmp, "run-tmp", "the `size` of a run's /tmp")
	in.Func("run-processes", fmt.Sprintf("the `number` of processes and threads that a run may have (default %d)", limits.Processes), func(value string) (err error) {
		limits.Processes, err = strconv.ParseUint(value, 10, 32)
		if err != nil || limits.Processes < 64 || limits.Processes > 1e6 {
			return errors.New("it must be a number from 64 to 1000000")
		}
		return nil
	})
}

func sizeFlag(in *invocation, size *uint64, name, usage string) {
	in.Func(name, usage+" (default "+strings.ReplaceAll(humanize.IBytes(*size), " ", "")+")", func(value string) (err error) {
		*size, err = humanize.ParseBytes(value)
		if err != nil || *size < humanize.MiByte || *size > humanize.PiByte {
			return errors.New("it must be a size of at least 1MiB, with its unit, such as 512MiB or 8GiB")
		}
		return nil
	})
}

// secretFiles are those that runs must not see, wherever they are. Some may be empty.
func (s *storage) secretFiles() []string {
	home, _ := os.UserHomeDir() // without one there is nothing to hide
	files := []string{s.dir, s.keyFile, filepath.Join(home, ".pgpass"), filepath.Join(home, ".postgresql"), os.Getenv("PGPASSFILE"), os.Getenv("PGSSLKEY")}
	source, _ := s.source() // opening reports it
	if database, err := url.Parse(source); err == nil {
		files = append(files, database.Query().Get("passfile"), database.Query().Get("sslkey"))
	}
	return files
}
