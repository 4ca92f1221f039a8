package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/workspace/sshkey"
)

const knownHostsFile = "known_hosts"

// sshOptions has paths in variables, since Git gives the command to a shell.
const sshOptions = ` -o BatchMode=yes -o "UserKnownHostsFile=\"$LOAM_KNOWN_HOSTS\"" -o HashKnownHosts=no -o CheckHostIP=no -o UpdateHostKeys=no -o StrictHostKeyChecking=`

// GitProxy lets runs fetch from forges through their organization's connections.
type GitProxy interface {
	// Admit lets a run in until ctx ends. It maps the beginnings of Git URLs to the paths on the worker's API that stand for them.
	Admit(ctx context.Context, a *run.Assignment) (paths map[string]string, err error)
}

// install runs init. Only that of a plan has access to private modules, since an apply gets the plan's.
func (p *phase) install(ctx context.Context) error {
	args := []string{"-input=false", "-reconfigure", "-lock=false"}
	if p.Phase != run.PlanPhase {
		return p.runQuietly("init", args...)
	}
	fmt.Fprintln(p.log, "Installing modules and providers...")
	during, revoke := context.WithCancel(ctx)
	defer revoke()
	defer func(env map[string]string) { p.env = env }(maps.Clone(p.env))
	key, err := p.offerSSHKey(during)
	if err != nil {
		return err
	}
	proxied, err := p.offerConnections(during)
	if err != nil {
		return err
	}
	out := &limitedBuffer{room: run.MaxLog}
	failure := succeeded(p.loam(out, out, "init", args...))
	if revoke(); failure != nil {
		fmt.Fprint(p.log, proxied.Replace(string(out.data)))
		p.explainGit(key, string(out.data))
	}
	return errors.Join(failure, p.learnHosts(ctx, key))
}

// offerSSHKey returns nil if the workspace has none.
func (p *phase) offerSSHKey(ctx context.Context) (*sshkey.Key, error) {
	key, private, err := p.SSHKeys.ForRun(ctx, p.Workspace)
	if err != nil || key == nil {
		return nil, err
	}
	checking := "yes"
	if key.LearnHosts {
		checking = "accept-new"
	}
	p.env["GIT_SSH_COMMAND"] = cmp.Or(p.env["GIT_SSH_COMMAND"], "ssh") + sshOptions + checking
	p.env["SSH_AUTH_SOCK"], p.env["LOAM_KNOWN_HOSTS"] = p.box.Path(agentSocket), p.box.Path(knownHostsFile)
	return key, cmp.Or(p.write(knownHostsFile, key.KnownHosts+"\n"), p.serveAgent(ctx, private))
}

// learnHosts stores what ssh has added to the known hosts.
func (p *phase) learnHosts(ctx context.Context, key *sshkey.Key) error {
	if key == nil || !key.LearnHosts {
		return nil
	}
	file, err := p.readAtMost(knownHostsFile, 2*sshkey.MaxKnownHosts)
	if err != nil {
		return err
	}
	learned, err := p.SSHKeys.Learn(ctx, audit.Actor{ID: p.RunID, Name: p.RunID}, key.ID, strings.TrimPrefix(string(file), key.KnownHosts))
	if err != nil {
		return err
	}
	for _, host := range learned {
		fmt.Fprintf(p.log, "The SSH key %s has met a new host, and from now on trusts it only with this key: %s\n", key.Name, host)
	}
	return nil
}

// explainGit says what to do on this server. The advice of ssh names a file that is gone with the run.
func (p *phase) explainGit(key *sshkey.Key, output string) {
	output = strings.Join(strings.Fields(output), " ") // Diagnostics are wrapped.
	switch refusedHost := strings.Contains(output, "Host key verification failed"); {
	case refusedHost && key != nil:
		fmt.Fprintf(p.log, "The host's key is not among the known hosts of the SSH key %s. If the host's owner confirms "+
			"that key, add it on the organization's Module access page.\n", key.Name)
	case refusedHost:
		fmt.Fprintln(p.log, "The workspace has no SSH key. Store one on the organization's Module access page, and choose it in the workspace's settings.")
	case strings.Contains(output, "could not read Username"):
		fmt.Fprintln(p.log, "The repository asks for credentials. A connection can share it with runs, on the organization's Module access page.")
	}
}

// offerConnections has Git go through the proxy. It returns what turns the proxy's URLs back into the forges'.
func (p *phase) offerConnections(ctx context.Context) (*strings.Replacer, error) {
	paths, err := p.GitProxy.Admit(ctx, p.Assignment)
	var pairs []string
	for original, path := range paths {
		proxied := "http://" + p.API.String() + path
		err = cmp.Or(err, p.setGitConfig("url."+proxied+".insteadOf", original))
		pairs = append(pairs, proxied, original)
	}
	if len(paths) > 0 { // An operator's HTTP proxy cannot reach the worker's loopback.
		err = cmp.Or(err, p.setGitConfig("http.http://"+p.API.String()+".proxy", ""))
	}
	return strings.NewReplacer(pairs...), err
}

// setGitConfig adds to the settings that the environment has for Git.
func (p *phase) setGitConfig(key, value string) error {
	count, err := strconv.Atoi(cmp.Or(p.env["GIT_CONFIG_COUNT"], "0"))
	if err != nil || count < 0 {
		return fault.Invalid.Errorf("the environment variable GIT_CONFIG_COUNT must be a whole number")
	}
	p.env[fmt.Sprint("GIT_CONFIG_KEY_", count)], p.env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = key, value
	p.env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + 1)
	return nil
}
