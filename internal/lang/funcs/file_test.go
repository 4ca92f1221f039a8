package funcs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty/function/stdlib"

	"loam/internal/base/environ"
)

func write(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFilesAreReadAsTheyAre(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"f.txt": "fixed", "dos": "\ufeffa\r\n", "binary": "\xff", "sub/.h": "", "sub/a.txt": "", "sub/deep/b.txt": ""})
	expect(t, Table(Options{}), map[string]string{
		`file("none/../f.txt")`:                     `"fixed"`,
		`file("dos")`:                               `"\ufeffa\r\n"`,
		`file("binary")`:                            "error",
		`file("sub")`:                               "error",
		`file(sensitive("f.txt"))`:                  "S",
		`filebase64("binary")`:                      `"/w=="`,
		`filemd5("f.txt")`:                          `"cec315e3d0975e5cc2811d5d8725f149"`,
		`filebase64sha256("f.txt")`:                 `"mSqTRVxx/t02rJu8Q5lSwEHPYURZWEcq9Hkmm42HNRM="`,
		`filesha1("none")`:                          "error",
		`[fileexists("f.txt"), fileexists("none")]`: "[true, false]",
		`fileexists("sub")`:                         "error",
		`fileset("sub", "**")`:                      `toset([".h", "a.txt", "deep/b.txt"])`,
		`fileset("sub/", "{a,b}.*")`:                `toset(["a.txt"])`,
		`fileset("sub", "../f.txt")`:                `toset(["../f.txt"])`,
		`fileset("none", "*")`:                      "toset([])",
		`fileset("sub", "[")`:                       "error",
		`file(abspath("f.txt"))`:                    `"fixed"`,
	})
}

func TestTemplateFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"text": "\ufeffv=${v}", "lone": "${v}", "added": `${provider::p::shout(v)}`})
	table := Table(Options{})
	table["provider::p::shout"] = stdlib.UpperFunc
	expect(t, table, map[string]string{
		`templatefile("text", {v = 1})`:                `"v=1"`,
		`templatefile("text", {v = 1, w = local.s})`:   "S",
		`templatefile(sensitive("text"), {v = 1})`:     "S",
		`templatefile("text", {v = local.u})`:          "?",
		`templatefile("text", {})`:                     "error",
		`templatefile("lone", tomap({v = ["a"]}))`:     `["a"]`,
		`core::templatefile("added", {v = "quietly"})`: `"QUIETLY"`,
	})
	write(t, map[string]string{"text": "now ${v}"})
	expect(t, table, map[string]string{`templatefile("text", {v = 1})`: `"now 1"`})
}

func TestTemplateRecursionIsLimited(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{
		"endless": `${templatefile("endless", {})}`,
		"count":   `${n}%{for m in range(n, 0) }%{ if m == n }${templatefile("count", {n = n - 1})}%{ endif }%{ endfor }`,
	})
	if _, diags := eval(t, Table(Options{}), `templatefile("endless", {})`); strings.Count(diags.Error(), depthVariable) != 1 {
		t.Errorf("got %v", diags)
	}
	t.Setenv(depthVariable, "3")
	expect(t, Table(Options{}), map[string]string{
		`templatefile("count", {n = 3})`: `"3210"`,
		`templatefile("count", {n = 4})`: "error",
	})
}

func TestEveryNameFromFilesetCanBeOpened(t *testing.T) {
	t.Chdir(t.TempDir())
	const apart, joined = "e\u0301", "\u00e9"
	names := []string{"caf" + apart, "d" + apart + "/" + joined + apart, "~$report", "\u212a", "[id]/page"}
	for _, name := range names {
		write(t, map[string]string{name: "x"})
	}
	expect(t, Table(Options{}), map[string]string{
		`join("", [for name in fileset(".", "**") : file(name)])`:                                          `"xxxxx"`,
		`alltrue([for name in fileset(".", "**") : fileexists(name) && filemd5("./${name}") == md5("x")])`: "true",
		`length(fileset("d\u00e9", "*"))`:                                                                  "1",
		`length(fileset(".", "caf\u00e9*"))`:                                                               "1",
		`fileset("[id]", "*")`:                                                                             `toset(["page"])`,
	})
}

func TestPathsStartInTheFolderOfTheEnv(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "[root]")
	write(t, map[string]string{dir + "/sub/a": "${file(\"b\")}", dir + "/b": "x", filepath.Join(dir, "../beside"): "y", dir + "/cafe\u0301": "z"})
	table := Table(Options{Env: environ.Env{Dir: dir}.With("HOME", filepath.Join(dir, "sub"))})
	expect(t, table, map[string]string{
		`[file("b"), file("../beside"), file("caf\u00e9"), templatefile("~/a", {})]`: `["x", "y", "z", "x"]`,
		`filemd5("b") == md5("x") && fileexists("sub/a") && !fileexists("file.go")`:  "true",
		`[fileset("sub", "*"), fileset("..", "b*")]`:                                 `[toset(["a"]), toset(["beside"])]`,
		`abspath("b")`: strconv.Quote(filepath.ToSlash(dir) + "/b"),
	})
	if _, diags := eval(t, table, `file("sub")`); !strings.Contains(diags.Error(), "read sub:") {
		t.Errorf("got %v", diags)
	}
}
