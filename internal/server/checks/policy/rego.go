package policy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown/print"
)

// withheld is the built-in functions that reach outside the input. The two for schemas follow $ref to URLs and files.
var withheld = []string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}

func capabilities() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool { return slices.Contains(withheld, b.Name) })
	c.AllowNet = []string{} // nil would allow every host
	return c
}

type input = ast.Value

func parseInput(document io.Reader) (input, error) {
	return ast.ValueFromReader(document)
}

func parseQuery(query string) (ast.Ref, error) {
	ref, err := ast.ParseRef(query)
	if err != nil || !ref.HasPrefix(ast.DefaultRootRef) || !ref.IsGround() {
		return nil, fmt.Errorf("the query must name a rule, such as data.terraform.deny; %q does not", query)
	}
	return ref, nil
}

// parse takes both syntaxes of Rego, since many policies in use are older than OPA 1.0.
func parse(file, source string) (*ast.Module, error) {
	parsed, err := ast.ParseModuleWithOpts(file, source, ast.ParserOptions{RegoVersion: ast.RegoV1})
	if err == nil {
		return parsed, nil
	}
	if old, oldErr := ast.ParseModuleWithOpts(file, source, ast.ParserOptions{RegoVersion: ast.RegoV0}); oldErr == nil {
		return old, nil
	}
	return nil, err
}

// compileFunc gives a compiler that has the rule which a policy's query names.
type compileFunc func(module) (*ast.Compiler, error)

// compilerFor compiles the files of a repository together, and once. Without those it takes each
// policy alone, so that two with the same package do not add to each other's rules.
func compilerFor(files map[string]string) compileFunc {
	together := sync.OnceValues(func() (*ast.Compiler, error) { return compileFiles(files) })
	return func(p module) (compiler *ast.Compiler, err error) {
		switch {
		case files != nil:
			compiler, err = together()
		case p.Source == "":
			err = errors.New("the policy's source has not been uploaded")
		default:
			compiler, err = compileFiles(map[string]string{p.Name + ".rego": p.Source})
		}
		if err != nil {
			return nil, err
		}
		return compiler, checkQuery(compiler, p)
	}
}

func compileFiles(files map[string]string) (_ *ast.Compiler, err error) {
	names, modules := slices.Sorted(maps.Keys(files)), map[string]*ast.Module{}
	for _, name := range names {
		if modules[name], err = parse(name, files[name]); err != nil {
			return nil, err
		}
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities()).WithEnablePrintStatements(true)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	for _, name := range names {
		if err := checkData(compiler, compiler.Modules[name]); err != nil {
			return nil, err
		}
	}
	return compiler, nil
}

func checkQuery(compiler *ast.Compiler, p module) error {
	ref, err := parseQuery(p.Query)
	if err != nil || defines(compiler, ref) {
		return err
	} else if alone := compiler.Modules[p.Name+".rego"]; alone != nil && len(compiler.Modules) == 1 {
		return fmt.Errorf("the query %s names no rule of the policy, whose package is %s", ref, alone.Package.Path)
	}
	return fmt.Errorf("the query %s names no rule of the set's Rego files", ref)
}

func defines(compiler *ast.Compiler, ref ast.Ref) bool {
	return len(compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) > 0
}

// checkData refuses a reference to data that the module does not define. It would be undefined,
// so the rule around it would never deny anything.
func checkData(compiler *ast.Compiler, parsed *ast.Module) (err error) {
	for _, rule := range parsed.Rules {
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			if err == nil && ref.HasPrefix(ast.DefaultRootRef) && !defines(compiler, ref) {
				err = fmt.Errorf("%s:%d: this rule reads %s, but a policy sees only its own rules and input",
					rule.Location.File, rule.Location.Row, ref.GroundPrefix())
			}
			return false
		})
	}
	return err
}

type printer func(string)

func (p printer) Print(_ print.Context, line string) error {
	p(line)
	return nil
}

// query returns what a policy has against the input.
func query(ctx context.Context, p module, compile compileFunc, input input, printed printer) ([]string, error) {
	compiler, err := compile(p)
	if err != nil {
		return nil, err
	}
	// Without strictness a built-in function that fails is undefined, and the rule around it passes.
	results, err := rego.New(rego.Compiler(compiler), rego.Query(p.Query), rego.ParsedInput(input),
		rego.StrictBuiltinErrors(true), rego.PrintHook(printed)).Eval(ctx)
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("%s is undefined for this plan", p.Query)
	}
	list, ok := results[0].Expressions[0].Value.([]any)
	if !ok {
		return nil, fmt.Errorf("%s must be a set or an array, which is empty if the plan passes", p.Query)
	}
	reasons := make([]string, len(list))
	for i, item := range list {
		if reasons[i], ok = item.(string); !ok {
			reasons[i] = ast.MustInterfaceToValue(item).String() // it came from such a value
		}
	}
	return reasons, nil
}
