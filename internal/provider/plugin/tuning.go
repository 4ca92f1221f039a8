package plugin

import (
	"strings"

	"loam/internal/base/environ"
)

// Collecting garbage less often costs memory, which many aliases would multiply. So only the first
// relaxedProcesses of a provider do so, unless its program is small, as its heap then is too.
const (
	relaxedProcesses = 2
	smallProgram     = 48 << 20
)

func tuningOff(env environ.Env) bool {
	return strings.EqualFold(env.Get("LOAM_PROVIDER_TUNING"), "off")
}

func logsWanted(env environ.Env) bool {
	for _, name := range []string{"TF_LOG", "TF_LOG_PROVIDER"} {
		if level := env.Get(name); level != "" && !strings.EqualFold(level, "off") {
			return true
		}
	}
	return false
}

// tuning returns the variables that spare the nth running process of a
// provider needless work. It overrides nothing that the user set.
func tuning(env environ.Env, pkg Package, nth int) (variables []string) {
	if tuningOff(env) {
		return nil
	}
	set := func(name, value string) {
		if env.Get(name) == "" {
			variables = append(variables, name+"="+value)
		}
	}
	if !logsWanted(env) {
		own := "PROVIDER_" + strings.ToUpper(strings.ReplaceAll(pkg.Addr.Type, "-", "_"))
		for _, logger := range []string{"SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_MUX", "SDK_HELPER_SCHEMA", own} {
			set("TF_LOG_"+logger, "off")
		}
	}
	if nth <= relaxedProcesses || isSmall(env, pkg) {
		set("GOGC", "400")
	}
	return variables
}

func isSmall(env environ.Env, pkg Package) bool {
	info, err := env.Stat(pkg.Executable)
	return err == nil && info.Size() < smallProgram
}
