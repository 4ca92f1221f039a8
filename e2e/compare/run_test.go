package compare

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loam/internal/testenv"
)

var programs = flag.String("programs", "", "a folder that holds loam and testprovider, which are otherwise built")

// A lab runs either engine in one folder, against providers that are already running: that spares each command
// an init and the start of a provider. They keep one region for all, so no configuration sets one.
type lab struct {
	*testing.T
	loam, tofu       string
	programs         string
	home, dir, cloud string
	env              []string
}

func newLab(t *testing.T) *lab {
	l := &lab{T: t, tofu: testenv.Program(t, "tofu"), programs: *programs, home: t.TempDir()}
	if l.programs == "" {
		l.programs = t.TempDir()
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", l.programs, "loam/cmd/loam", "loam/internal/testprovider")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	l.loam, l.dir, l.cloud = filepath.Join(l.programs, "loam"), filepath.Join(l.home, "work"), filepath.Join(l.home, "cloud")
	l.write(l.home, map[string]string{".tofurc": ""})
	l.env = []string{"HOME=" + l.home, "PATH=" + os.Getenv("PATH"), "SIM_DIR=" + l.cloud, "TF_CLI_CONFIG_FILE=" + filepath.Join(l.home, ".tofurc")}
	reattach := fmt.Sprintf(`TF_REATTACH_PROVIDERS={"hashicorp/sim":%s,"hashicorp/simold":%s}`, l.startProvider("sim"), l.startProvider("simold"))
	l.env = append(l.env, reattach, "GOGC=off")
	return l
}

func (l *lab) check(err error) {
	if l.Helper(); err != nil {
		l.Fatal(err)
	}
}

// startProvider returns the provider's entry in TF_REATTACH_PROVIDERS.
func (l *lab) startProvider(name string) string {
	cmd := exec.CommandContext(l.Context(), filepath.Join(l.programs, "testprovider"))
	cmd.Args[0] = "terraform-provider-" + name
	cmd.Env = append(slices.Clone(l.env), "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_MUX=off", "GOGC=800", "TMPDIR="+l.home)
	out, err := cmd.StdoutPipe()
	l.check(errors.Join(err, cmd.Start()))
	l.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	line, err := bufio.NewReader(out).ReadString('\n')
	l.check(err)
	handshake := strings.Split(line, "|")
	return fmt.Sprintf(`{"Protocol":"grpc","ProtocolVersion":%s,"Pid":%d,"Test":true,"Addr":{"Network":%q,"String":%q}}`,
		handshake[1], cmd.Process.Pid, handshake[2], handshake[3])
}

// A world is a state and the files of a cloud.
type world struct {
	State string
	Cloud map[string]string
}

// An outcome is what one engine made of a step.
type outcome struct {
	world
	Exits  []int
	Plan   string   // as JSON
	Diff   string   // the plan as people read it
	Ledger []string // the cloud's changes, in order
	Errors string
}

// objects lists the ids of the live objects.
func (w world) objects() (ids []string) {
	for _, file := range slices.Sorted(maps.Keys(w.Cloud)) {
		if name, ok := strings.CutPrefix(file, "objects/"); ok {
			ids = append(ids, strings.TrimSuffix(name, ".json"))
		}
	}
	return ids
}

// disturbed is the world after a step's drift, with the same as commands of a script.
func (w world) disturbed(s step) (after world, commands []string) {
	after = world{w.State, map[string]string{}}
	maps.Copy(after.Cloud, w.Cloud)
	for _, id := range s.Added {
		after.Cloud["objects/"+id+".json"] = `{"name":"a","value":"v1","secret":"hush","size":1,"region":"default","revision":1}`
		commands = append(commands, "cloud add "+id+` name="a" value="v1" secret="hush" size=1 region="default" revision=1`)
	}
	for _, d := range s.Drift {
		ids := slices.DeleteFunc(after.objects(), func(id string) bool { return id == "outside-1" && d.Field == "" })
		if len(ids) == 0 {
			break
		}
		id := ids[d.Nth%len(ids)]
		file := "objects/" + id + ".json"
		if d.Field == "" {
			delete(after.Cloud, file)
			commands = append(commands, "cloud rm "+id)
			continue
		}
		value := d.Value
		if d.Field == "name" {
			value = fmt.Sprintf("%q", id)
		}
		// Of two equal keys the later one counts.
		after.Cloud[file] = fmt.Sprintf("%s,%q:%s}", strings.TrimSuffix(after.Cloud[file], "}"), d.Field, value)
		commands = append(commands, fmt.Sprintf("cloud set %s %s=%s", id, d.Field, value))
	}
	return after, commands
}

// run has one engine take a step from a world.
func (l *lab) run(program string, s step, from world) (o outcome) {
	from, _ = from.disturbed(s)
	l.check(errors.Join(os.RemoveAll(l.dir), os.RemoveAll(l.cloud)))
	l.write(l.cloud, from.Cloud)
	l.write(l.dir, s.files())
	if from.State != "" {
		l.write(l.dir, map[string]string{"terraform.tfstate": from.State})
	}
	command := func(args ...string) string {
		out, errs, exit := l.command(program, args...)
		o.Exits, o.Errors = append(o.Exits, exit), o.Errors+errs
		return out
	}
	if s.Direct {
		o.Diff = command(append([]string{"apply", "-no-color", "-auto-approve"}, s.Flags...)...)
	} else if o.Diff = command(append([]string{"plan", "-no-color", "-detailed-exitcode", "-out=plan"}, s.Flags...)...); o.Exits[0] != 1 {
		o.Plan = command("show", "-json", "plan")
		command("apply", "-no-color", "plan")
	}
	o.State, o.Cloud = l.read(l.dir, "terraform.tfstate")["terraform.tfstate"], l.read(l.cloud, "*/*")
	o.Ledger = strings.FieldsFunc(l.read(l.cloud, "ledger")["ledger"], func(r rune) bool { return r == '\n' })
	return o
}

func (l *lab) command(program string, args ...string) (stdout, stderr string, exit int) {
	return l.commandWithInput("", program, args...)
}

func (l *lab) commandWithInput(input, program string, args ...string) (stdout, stderr string, exit int) {
	var out, errs strings.Builder
	cmd := exec.CommandContext(l.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.dir, l.env, strings.NewReader(input), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		l.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// files are the configuration, and the list of modules that init would write.
func (s step) files() map[string]string {
	type installed struct{ Key, Source, Dir string }
	files, modules := map[string]string{}, []installed{{Dir: "."}}
	var visit func(installed)
	visit = func(parent installed) {
		files[path.Join(parent.Dir, "main.tf")] = source(s.Modules[parent.Dir])
		for _, i := range s.Modules[parent.Dir] {
			if label, ok := strings.CutPrefix(i.Name, "module "); ok {
				label = strings.Trim(label, `"`)
				child := installed{strings.TrimPrefix(parent.Key+"."+label, "."), "./" + label[:1], path.Join(parent.Dir, label[:1])}
				modules = append(modules, child)
				visit(child)
			}
		}
	}
	visit(modules[0])
	manifest, _ := json.Marshal(map[string][]installed{"Modules": modules})
	files[".terraform/modules/modules.json"] = string(manifest)
	return files
}

func (l *lab) write(dir string, files map[string]string) {
	for name, content := range files {
		file := filepath.Join(dir, name)
		l.check(errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o600)))
	}
}

func (l *lab) read(dir, pattern string) map[string]string {
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	l.check(err)
	files := map[string]string{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		l.check(err)
		files[filepath.ToSlash(name[len(dir)+1:])] = string(content)
	}
	return files
}
