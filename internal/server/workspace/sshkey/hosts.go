package sshkey

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
)

// MaxKnownHosts is the most bytes that a key's KnownHosts may have.
const MaxKnownHosts = 64 << 10

// host is one line of a known_hosts file.
type host struct {
	marker string
	names  []string
	key    ssh.PublicKey
}

func (h host) String() string {
	return strings.TrimSpace(h.marker + " " + strings.Join(h.names, ",") + " " + ssh.FingerprintSHA256(h.key))
}

func parseHosts(text string) (hosts []host, _ error) {
	if len(text) > MaxKnownHosts {
		return nil, fault.Invalid.Errorf("the known hosts of an SSH key have at most %d bytes", MaxKnownHosts)
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		marker, names, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil {
			return nil, fault.Invalid.Errorf("line %d of the known hosts is not a host's name, a type and a public key, as ssh-keyscan prints them", i+1)
		}
		hosts = append(hosts, host{marker, names, key})
	}
	return hosts, nil
}

// Hosts lists the known hosts, each with the fingerprint of its key.
func (s Settings) Hosts() (list []string) {
	hosts, _ := parseHosts(s.KnownHosts) // they were checked when they were stored
	for _, h := range hosts {
		list = append(list, h.String())
	}
	return list
}

// Learn adds the lines that ssh has written for hosts that a run has met, and describes those that were new.
// It fails if a host is known by another key, as it may have become while the run fetched from it.
func (s *Service) Learn(ctx context.Context, run audit.Actor, id, lines string) (learned []string, err error) {
	met, err := parseHosts(lines)
	if err != nil || len(met) == 0 {
		return nil, err
	}
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		k, err := s.Get(ctx, auth.System, id)
		if err != nil {
			return err
		}
		for _, h := range met {
			if added, err := k.learn(h); err != nil {
				return err
			} else if added {
				learned = append(learned, h.String())
			}
		}
		if err := k.check(); err != nil || learned == nil {
			return err
		}
		if err := s.DB.Update(ctx, "ssh_keys", id, k); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, run, k.Organization, "ssh-key.learn-host", id, k.Name+": "+strings.Join(learned, ", "))
	})
	return learned, err
}

func (k *Key) learn(met host) (added bool, err error) {
	// A run can write anything to the file. A pattern, a hash or an authority would vouch for hosts that it has not met.
	name := met.names[0]
	if !k.LearnHosts || met.marker != "" || len(met.names) > 1 || strings.ContainsAny(name, "*?!|") {
		return false, fault.Invalid.Errorf("the SSH key %s does not learn the host %s", k.Name, met)
	}
	known, err := parseHosts(k.KnownHosts)
	known = slices.DeleteFunc(known, func(h host) bool {
		return !slices.ContainsFunc(h.names, func(other string) bool { return strings.EqualFold(other, name) })
	})
	switch {
	case err != nil || slices.ContainsFunc(known, func(h host) bool { return slices.Equal(h.key.Marshal(), met.key.Marshal()) }):
		return false, err
	case len(known) > 0:
		return false, fault.Invalid.Errorf("the run has met %s, but the SSH key %s knows %s", met, k.Name, known[0])
	}
	k.KnownHosts = strings.TrimLeft(strings.TrimSpace(k.KnownHosts)+"\n", "\n") + name + " " + string(ssh.MarshalAuthorizedKey(met.key))
	return true, nil
}
