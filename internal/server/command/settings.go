package command

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"loam/internal/server"
	"loam/internal/server/statestore"
)

// configFlags declares the settings that serve and worker share.
func configFlags(in *invocation) *server.Config {
	config := &server.Config{Log: in.log, Lease: statestore.DefaultLease, Silence: server.DefaultSilence}
	in.Func("url", "the `URL` at which users reach the server (default for serve: where it listens)", func(value string) (err error) {
		config.URL, err = parseOrigin(value)
		return err
	})
	runFlags(in, &config.Runs)
	durationFlag(in, &config.Silence, "run-silence", "the `time` without a heartbeat after which a run's worker counts as dead; give all processes the same")
	in.BoolVar(&config.OpenDatabase, "run-open-database", false, "do runs although PostgreSQL would let them in without a password")
	durationFlag(in, &config.Lease, "lease", "the `time` for which the lock of a silent loam lasts")
	keepFlags(in, &config.Keep)
	checkFlags(in, config)
	return config
}

func durationFlag(in *invocation, d *time.Duration, name, usage string) {
	in.Func(name, usage+" (default "+d.String()+")", func(value string) (err error) {
		*d, err = time.ParseDuration(value)
		if err != nil || *d < time.Second {
			return errors.New("it must be a time of a second or more, such as 90s or 2h")
		}
		return nil
	})
}

// parseOrigin refuses a path, since clients discover a server at the root of its host.
func parseOrigin(value string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(value, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, errors.New("it must be like https://loam.example.com:8443, with no path")
	}
	return u, nil
}

// isSecure reports whether a secret that is sent to an address is encrypted, or stays on this machine.
func isSecure(u *url.URL) bool {
	return u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// listFlag declares one whose value has items with commas between, and which may be repeated.
func listFlag[List ~[]T, T any](in *invocation, list *List, name, usage string, parse func(string) (T, error)) {
	in.Func(name, usage, func(value string) error {
		for text := range strings.SplitSeq(value, ",") {
			item, err := parse(strings.TrimSpace(text))
			if err != nil {
				return err
			}
			*list = append(*list, item)
		}
		return nil
	})
}
