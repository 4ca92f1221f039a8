package command

import (
	"fmt"
	"net/netip"

	"loam/internal/server"
	"loam/internal/server/checks/gate"
	"loam/internal/server/checks/policy"
)

// checkFlags declares the settings of policies, run tasks and notifications.
func checkFlags(in *invocation, config *server.Config) {
	listFlag(in, &config.AllowOutbound, "allow-outbound", "`networks` in which forges, run tasks and notifications may be although they are not public, such as 10.1.0.0/16,fd00::/8", parseNetwork)
	config.PolicyTimeLimit, config.TaskSilence = policy.DefaultTimeLimit, gate.DefaultTaskSilence
	durationFlag(in, &config.PolicyTimeLimit, "policy-timeout", "the `time` that one policy may take")
	config.PolicyMemory = policy.DefaultMemoryLimit
	sizeFlag(in, &config.PolicyMemory, "policy-memory", "the `size` of the memory that one policy may use")
	durationFlag(in, &config.TaskSilence, "task-timeout", "the `time` that a run task may go without reporting")
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil {
		err = fmt.Errorf("%q is not a network in CIDR notation, such as 10.1.2.3/32", text)
	}
	return network, err
}
