package command

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"loam/internal/base/text"
	"loam/internal/server/http/api"
	"loam/internal/server/run"
	"loam/internal/server/run/agent"
	"loam/internal/server/run/worker"
)

// These variables have the names that HCP Terraform's agent gives them. A flag would show the token to every user of the machine.
const (
	agentAddressEnv = "TFC_ADDRESS"
	agentTokenEnv   = "TFC_AGENT_TOKEN"
	agentNameEnv    = "TFC_AGENT_NAME"
	agentSingleEnv  = "TFC_AGENT_SINGLE"
	agentCacheEnv   = "TFC_AGENT_CACHE_DIR"
)

func runAgent(ctx context.Context, in *invocation) (err error) {
	w := &worker.Worker{Log: in.log, ServicesAt: api.ServicesAt}
	address := in.String("url", "", "the `URL` of the server (default: "+agentAddressEnv+")")
	tokenFile := in.String("token-file", "", "the `file` of a token of the agent's pool (default: the token in "+agentTokenEnv+")")
	name := in.String("name", "", "the `name` under which the agent is listed (default: "+agentNameEnv+", or else the machine's)")
	if w.Single, err = strconv.ParseBool(cmp.Or(os.Getenv(agentSingleEnv), "false")); err != nil {
		return usageErrorOf(agentSingleEnv + " must be true or false")
	}
	in.BoolVar(&w.Single, "single", w.Single, "do one plan or apply, and then exit (default: "+agentSingleEnv+")")
	runFlags(in, &w.Config)
	if err := in.parse(); err != nil {
		return err
	}
	if w.URL, err = serverOfAgent(cmp.Or(*address, os.Getenv(agentAddressEnv))); err != nil {
		return err
	}
	if err := checkAgentRuns(w.Config); err != nil {
		return err
	}
	token, err := agentToken(*tokenFile)
	if err != nil {
		return err
	}
	warnOfOtherAgentSettings(in)
	w.Hidden, w.Cache = []string{*tokenFile}, cacheFolder(cmp.Or(w.Cache, os.Getenv(agentCacheEnv)), "")
	host, _ := os.Hostname() // it is only a default
	return (&agent.Agent{Worker: w, Token: token, Name: cmp.Or(*name, os.Getenv(agentNameEnv), host, "agent"), Out: in.stdout}).Run(ctx)
}

func serverOfAgent(address string) (*url.URL, error) {
	if address == "" {
		return nil, usageErrorOf("give --url or " + agentAddressEnv + ", the address of the server")
	}
	server, err := parseOrigin(address)
	switch {
	case err != nil:
		return nil, usageError{fmt.Errorf("the address of the server is wrong: %w", err)}
	case !isSecure(server):
		return nil, usageErrorOf("the address of the server must be an https URL, unless the server is on this machine")
	}
	return server, nil
}

// checkAgentRuns refuses the variables that ask for dynamic credentials. The server issues those, and does not take an agent's word.
func checkAgentRuns(c worker.Config) error {
	if c.Concurrency == 0 || c.TimeLimit > run.LongestOnAgent {
		return usageErrorOf(fmt.Sprintf("an agent needs --runs of at least 1, and a --run-time-limit of at most %.0fh", run.LongestOnAgent.Hours()))
	}
	for _, v := range c.OperatorVariables() {
		if strings.HasPrefix(v.Key, "TFC_") {
			return usageErrorOf("the server does not see an agent's --run-env, so set " + v.Key + " in the workspaces or in a variable set")
		}
	}
	return nil
}

func agentToken(file string) (string, error) {
	token := os.Getenv(agentTokenEnv)
	if file != "" {
		content, err := text.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token = string(content)
	}
	if words := strings.Fields(token); len(words) == 1 {
		return words[0], nil
	}
	return "", usageErrorOf("give one token of an agent pool, in " + agentTokenEnv + " or by --token-file")
}

func warnOfOtherAgentSettings(in *invocation) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "TFC_AGENT_") && !slices.Contains([]string{agentTokenEnv, agentNameEnv, agentSingleEnv, agentCacheEnv}, name) {
			in.log.Warn("this agent has no such setting, and goes on without it", "variable", name)
		}
	}
}
