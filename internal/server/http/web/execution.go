package web

import (
	"cmp"
	"strings"

	"loam/internal/server/workspace"
	"loam/internal/server/workspace/agentpool"
)

// inheritChoice stands for workspace.Inherit in a form.
const inheritChoice = "inherit"

// executionField is the choice of where plans and applies run.
type executionField struct {
	// Chosen is a mode, the ID of a pool, or inheritChoice.
	Chosen string
	// Parent is what can be inherited from, if anything.
	Parent string
	Pools  []agentpool.Target
}

func newExecutionField(e workspace.Execution, inherited bool, parent string, pools []agentpool.Target) executionField {
	if inherited {
		return executionField{inheritChoice, parent, pools}
	}
	return executionField{cmp.Or(e.AgentPoolID, e.Mode), parent, pools}
}

func chosenExecution(v *visit) workspace.Execution {
	switch choice := v.field("execution-mode"); {
	case choice == inheritChoice:
		return workspace.Execution{Mode: workspace.Inherit}
	case strings.HasPrefix(choice, "apool-"):
		return workspace.Execution{Mode: workspace.Agent, AgentPoolID: choice}
	default:
		return workspace.Execution{Mode: choice}
	}
}
