package command

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"loam/internal/server"
	"loam/internal/server/http/api"
)

// accessFlags declares the settings that say who a caller is, and how much they may ask.
func accessFlags(in *invocation, config *server.Config) {
	listFlag(in, &config.TrustedProxies, "trusted-proxies", "the `networks` or addresses of proxies whose X-Forwarded-For is believed, such as 127.0.0.1,10.1.0.0/16", parseNetworkOrAddress)
	config.RateLimit = api.DefaultRateLimit
	usage := fmt.Sprintf("how many `requests` a second the API takes from one user or team; 0 is no limit (default %d)", config.RateLimit)
	in.Func("rate-limit", usage, func(value string) error {
		limit, err := strconv.ParseUint(value, 10, 24)
		if err != nil {
			return errors.New("it must be a whole number of requests a second, or 0 for no limit")
		}
		config.RateLimit = int(limit)
		return nil
	})
}

func parseNetworkOrAddress(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		err = fmt.Errorf("%q is neither an address nor a network in CIDR notation, such as 10.1.0.0/16", text)
	}
	return network, err
}
