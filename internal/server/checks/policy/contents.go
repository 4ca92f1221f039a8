package policy

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsimple"

	"loam/internal/base/text"
	"loam/internal/server/base/outbound"
)

// maxPolicies is the most that a repository's set may have.
const maxPolicies = 500

// ConfigFiles are the names of the file that lists the policies of a folder.
var ConfigFiles = []string{"policies.hcl", "policies.json"}

var sentinelFiles = []string{"sentinel.hcl", "sentinel.json"}

// Contents is what a commit has in a set's folder.
type Contents struct {
	Policies []Settings `json:"policies"`
	// Files holds the Rego, by its path within the folder. All of it is compiled together.
	Files map[string]string `json:"files"`
	// Failure says why the policies cannot even be listed.
	Failure string `json:"failure"`
	// Errors says of each policy that does not compile, by name, why. It is for showing: such a policy fails when it is evaluated.
	Errors map[string]string `json:"errors"`
}

// IsSetFile reports whether ReadContents needs a file, given its path within the set's folder.
func IsSetFile(name string) bool {
	return path.Ext(name) == ".rego" && !strings.HasSuffix(name, "_test.rego") || slices.Contains(ConfigFiles, name) || slices.Contains(sentinelFiles, name)
}

// ReadContents makes sense of the files that IsSetFile has chosen. What is wrong with them is in the result, and is no error.
func (s *Service) ReadContents(ctx context.Context, files map[string][]byte) (Contents, error) {
	c := Contents{Files: map[string]string{}, Errors: map[string]string{}}
	var configs []module
	for name, data := range files {
		decoded, err := text.Decode(data)
		switch {
		case err != nil:
			return Contents{Failure: outbound.Line(name, maxLine) + " is not text"}, nil //nolint:nilerr // It is the commit's fault.
		case slices.Contains(sentinelFiles, name):
			return Contents{Failure: "the folder has " + name + ", but Sentinel is not supported; write the policies in Rego, and list them in policies.hcl"}, nil
		case slices.Contains(ConfigFiles, name):
			configs = append(configs, module{Name: name, Source: string(decoded)})
		default:
			c.Files[name] = string(decoded)
		}
	}
	if len(configs) != 1 {
		return Contents{Failure: "the folder must have either policies.hcl or policies.json"}, nil
	}
	answers, err := s.ask(ctx, request{Modules: configs, CompileOnly: true, ListPolicies: true}, nil)
	if err != nil {
		return c, err
	} else if answers[0].Error != "" {
		return Contents{Failure: outbound.Line(answers[0].Error, maxLine)}, nil
	}
	c.Policies = answers[0].Policies
	return c, s.findErrors(ctx, &c)
}

func (s *Service) findErrors(ctx context.Context, c *Contents) error {
	r := requestFor(c.policies())
	r.CompileOnly = true
	answers, err := s.ask(ctx, r, nil)
	for i, a := range answers {
		if a.Error != "" {
			c.Errors[c.Policies[i].Name] = outbound.Line(a.Error, maxLine)
		}
	}
	return err
}

func (c *Contents) policies() (list []*Policy) {
	for _, settings := range c.Policies {
		list = append(list, &Policy{Settings: settings, contents: c})
	}
	return list
}

// listPolicies reads one of the ConfigFiles. Like Rego, HCL can take any amount of memory, so this is for the child process.
func listPolicies(file module) (list []Settings, _ error) {
	var config struct {
		Policies []struct {
			Name        string `hcl:"name,label"`
			Query       string `hcl:"query"`
			Level       *Level `hcl:"enforcement_level"`
			Description string `hcl:"description,optional"`
		} `hcl:"policy,block"`
	}
	if err := hclsimple.Decode(file.Name, []byte(file.Source), nil, &config); err != nil {
		return nil, err
	} else if len(config.Policies) > maxPolicies {
		return nil, fmt.Errorf("%s lists more than %d policies", file.Name, maxPolicies)
	}
	for _, p := range config.Policies {
		settings := Settings{Name: outbound.Line(p.Name, maxLine), Description: outbound.Line(p.Description, maxLine), Query: p.Query, Level: Advisory}
		if p.Level != nil {
			settings.Level = *p.Level
		}
		if err := settings.Level.Check(); err != nil {
			return nil, fmt.Errorf("%s, policy %q: %w", file.Name, settings.Name, err)
		} else if slices.ContainsFunc(list, func(other Settings) bool { return other.Name == settings.Name }) {
			return nil, fmt.Errorf("%s has two policies named %q", file.Name, settings.Name)
		}
		list = append(list, settings)
	}
	return list, nil
}
