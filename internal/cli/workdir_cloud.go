package cli

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend/cloud"
)

func (w *workdir) cloudOptions() cloud.Options {
	return cloud.Options{
		CLI:  w.cliConfig,
		Warn: func(warnings hcl.Diagnostics) { w.keepWarnings(warnings) },
	}
}
