package command

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"loam/internal/server"
	"loam/internal/server/gate"
	"loam/internal/server/policy"
)

// oversightFlags declares the settings of policies, run tasks and notifications.
func oversightFlags(in *invocation, config *server.Config) {
	in.Func("allow-outbound", "`networks` that run tasks and notifications may reach although they are not public, such as 10.1.0.0/16,fd00::/8", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			network, err := netip.ParsePrefix(strings.TrimSpace(text))
			if err != nil {
				return fmt.Errorf("%q is not a network in CIDR notation, such as 10.1.2.3/32", text)
			}
			config.AllowOutbound = append(config.AllowOutbound, network)
		}
		return nil
	})
	limit := func(name, usage string, standard time.Duration, into *time.Duration) {
		in.Func(name, fmt.Sprintf("%s (default %s)", usage, standard), func(text string) (err error) {
			if *into, err = time.ParseDuration(text); err != nil || *into <= 0 {
				return errors.New("it must be a time above zero, such as 90s")
			}
			return nil
		})
	}
	limit("policy-timeout", "the `time` that one policy may take", policy.DefaultTimeLimit, &config.PolicyTimeLimit)
	limit("task-timeout", "the `time` that a run task may go without reporting", gate.DefaultTaskSilence, &config.TaskSilence)
}
