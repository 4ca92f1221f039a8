package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"loam/internal/server/base/child"
)

// inputFactor is about how many bytes of memory each byte of JSON takes once it is parsed.
const inputFactor = 20

// request is what a child process is asked. The input follows it.
type request struct {
	Modules []module
	// Files, unless nil, is the Rego of all the modules, which then have no Source.
	Files map[string]string
	// ListPolicies says that the one module is a set's policies.hcl, and asks what it lists.
	ListPolicies bool
	// CompileOnly asks only whether they compile, and has no input.
	CompileOnly bool
	TimeLimit   time.Duration
	MemoryLimit uint64
}

// module is what it takes to evaluate a policy.
type module struct{ Name, Query, Source string }

func (p *Policy) module() module { return module{p.Name, p.Query, p.Source} }

// requestFor takes policies of one set.
func requestFor(policies []*Policy) (r request) {
	for _, p := range policies {
		if r.Modules = append(r.Modules, p.module()); p.contents != nil {
			r.Files = p.contents.Files
		}
	}
	return r
}

// answer is what came of one module.
type answer struct {
	Reasons, Printed lines
	Error            string
	Policies         []Settings
}

// ask has an answer for each module. Policies are compiled and evaluated only in child
// processes, since a short one can take any amount of memory, and Go cannot recover from that.
func (s *Service) ask(ctx context.Context, r request, input []byte) (answers []answer, err error) {
	r.TimeLimit, r.MemoryLimit = s.TimeLimit, s.MemoryLimit+inputFactor*uint64(len(input))
	for len(r.Modules) > 0 {
		more, err := s.askOneProcess(ctx, r, input)
		if err != nil {
			return nil, err
		}
		answers, r.Modules = append(answers, more...), r.Modules[len(more):]
	}
	return answers, nil
}

// askOneProcess stops after a module that ends the process.
func (s *Service) askOneProcess(ctx context.Context, r request, input []byte) (answers []answer, err error) {
	header, _ := json.Marshal(r) // strings and numbers always marshal
	var stdout, stderr bytes.Buffer
	cmd := evaluator.Command(ctx)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = io.MultiReader(bytes.NewReader(header), bytes.NewReader(input)), &stdout, &stderr
	cmd.SysProcAttr = child.OwnGroup()
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		return nil, errors.Join(ctx.Err(), err)
	}
	for decoder := json.NewDecoder(&stdout); len(answers) < len(r.Modules); {
		var a answer
		if decoder.Decode(&a) != nil {
			cause, err := s.causeOfEnd(cmd.ProcessState.ExitCode(), stderr.String())
			return append(answers, answer{Error: cause}), err
		}
		answers = append(answers, a)
	}
	return answers, nil
}

// causeOfEnd returns an error if the policy may not be to blame, so that it is tried again.
func (s *Service) causeOfEnd(status int, stderr string) (string, error) {
	firstLine, _, _ := strings.Cut(stderr, "\n")
	switch {
	case status == exitTime:
		return tooSlow(s.TimeLimit).Error(), nil
	case status == exitMemory || status == exitCrash && strings.Contains(stderr, "memory"):
		return fmt.Sprintf("the policy needs more than the limit of %s of memory (--policy-memory)", humanize.IBytes(s.MemoryLimit)), nil
	case status == exitCrash:
		return "the policy crashed its evaluator: " + firstLine, nil
	}
	return "", fmt.Errorf("the process that evaluates policies ended with the status %d: %s", status, firstLine)
}

func tooSlow(limit time.Duration) error {
	return fmt.Errorf("the policy did not finish within the limit of %s", limit)
}
