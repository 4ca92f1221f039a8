package api

import (
	"slices"
	"strings"

	"loam/internal/server/base/fault"
)

const currentConfiguration = "current-configuration-version"

// The values of include= for the resources that several routes give. None leads from an
// included resource back to another of its own path, since go-tfe would follow that for ever.
var (
	workspaceIncludes = []string{
		"organization", "project", "outputs", "locked-by", "current-state-version", "effective-tag-bindings",
		"current-run", "current-run.plan", "current-run.configuration-version", "current-run.configuration-version.ingress-attributes",
		currentConfiguration, currentConfiguration + ".ingress-attributes",
	}
	runIncludes = []string{
		"plan", "apply", "workspace", "task-stages", "created-by", "confirmed-by",
		"configuration-version", "configuration-version.ingress-attributes", "cost-estimate", "tf-policy-evaluations",
	}
	stateIncludes = []string{"outputs", "created-by", "run", "run.created-by", "run.configuration-version"}
)

// including names the relationships, or paths of them, that a route's caller may ask to have included.
func (r Route) including(paths ...string) Route {
	r.includes = paths
	return r
}

// includePaths reads include=, in which clients write the names of relationships with hyphens or underscores.
func (c *call) includePaths() []string {
	return each(c.commaList("include"), func(path string) string { return strings.ReplaceAll(strings.TrimSpace(path), "_", "-") })
}

func (c *call) checkIncludes(known []string) error {
	for i, path := range c.includePaths() {
		if !slices.Contains(known, path) {
			// By the first words go-tfe tells this from other errors, and its callers then ask for less.
			return fault.Malformed.Errorf("invalid include parameter: this server cannot include %q here", c.commaList("include")[i])
		}
	}
	return nil
}

// inclusion gathers the included resources of one document, each once.
type inclusion struct {
	call *call
	list []resource
	// known holds them by type and ID.
	known map[[2]string]resource
}

// included returns the resources that a handler always includes, and those that the request asks for.
// It leaves out what the caller may not see.
func (c *call) included(primary, always []resource) ([]resource, error) {
	in := &inclusion{call: c, known: map[[2]string]resource{}}
	for _, r := range always {
		in.add(r)
	}
	for _, path := range c.includePaths() {
		for _, r := range primary {
			if err := in.follow(r, path); err != nil {
				return nil, err
			}
		}
	}
	return in.list, nil
}

// add returns the one copy of a resource that is in the document.
func (in *inclusion) add(r resource) resource {
	key := [2]string{r.Type, r.ID}
	if _, ok := in.known[key]; !ok {
		in.known[key], in.list = r, append(in.list, r)
	}
	return in.known[key]
}

func (in *inclusion) follow(from resource, path string) error {
	name, rest, _ := strings.Cut(path, ".")
	related, err := in.related(from, name)
	if err != nil || rest == "" {
		return err
	}
	for _, r := range related {
		if err := in.follow(r, rest); err != nil {
			return err
		}
	}
	return nil
}

// related includes the resources in one relationship, and returns them.
func (in *inclusion) related(from resource, name string) ([]resource, error) {
	if _, has := from.Relationships[name]; !has {
		found, err := in.call.findRelation(from, name)
		if fault.IsOutOfReach(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		from.Relationships[name] = found
	}
	link := from.Relationships[name]
	if link.loaded != nil {
		return each(link.loaded, in.add), nil
	}
	var related []resource
	for _, target := range link.targets() {
		r, ok := in.known[[2]string{target.Type, target.ID}]
		if !ok {
			var err error
			r, err = in.call.load(target.Type, target.ID)
			if fault.IsOutOfReach(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		related = append(related, in.add(r))
	}
	return related, nil
}
