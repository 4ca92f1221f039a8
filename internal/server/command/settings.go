package command

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"loam/internal/server"
)

// configFlags declares the settings that serve and worker share.
func configFlags(in *invocation) *server.Config {
	config := &server.Config{Log: in.log}
	in.Func("url", "the `URL` at which users reach the server (default for serve: where it listens)", func(value string) (err error) {
		config.URL, err = parseOrigin(value)
		return err
	})
	runFlags(in, &config.Runs)

	in.Func("lease", "the `duration` for which the lock of a silent loam lasts (default 1m)", func(value string) (err error) {
		if config.Lease, err = time.ParseDuration(value); err != nil || config.Lease < time.Second {
			return errors.New("it must be a duration of a second or more, such as 90s")
		}
		return nil
	})

	oversightFlags(in, config)
	return config
}

// parseOrigin refuses a path, since clients discover a server at the root of its host.
func parseOrigin(value string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(value, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, errors.New("it must be like https://loam.example.com:8443, with no path")
	}
	return u, nil
}
