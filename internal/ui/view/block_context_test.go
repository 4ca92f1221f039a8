package view

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcled"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

func TestBlockContextAgreesWithHCLEvenInBrokenFiles(t *testing.T) {
	pieces := []string{"a {}\n", "b \"x\" y {\n c {\n }\n}\n", "d \"\\\"\" { e = 1 }\n", "f = 1\n", "# note\n", "g {\n", "}\n", "h \"", "i j\n", "k { l = ( }\n"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var source strings.Builder
		for range random.IntN(8) {
			source.WriteString(pieces[random.IntN(len(pieces)/(1+int(seed%2)))])
		}
		file, _ := hclsyntax.ParseConfig([]byte(source.String()), "main.tf", hcl.InitialPos)
		checkContexts(t, file)
	}
}

func checkContexts(t *testing.T, file *hcl.File) {
	t.Helper()
	files := newSourceFiles(nil)
	files.searches[file] = searchesBeforeIndex - 1
	for offset := range len(file.Bytes) + 1 {
		if got, want := files.context(file, offset), hcled.ContextString(file, offset); got != want {
			t.Fatalf("byte %d of %q is in %q, want %q", offset, file.Bytes, got, want)
		}
	}
}

func randomJSON(random *rand.Rand, depth int) string {
	if depth == 0 {
		return []string{`"{["`, "1", "null", "{}", "[ ]", "oops"}[random.IntN(51)/10]
	}
	a, b := randomJSON(random, depth-1), randomJSON(random, random.IntN(depth))
	return []string{"[" + a + ", " + b + "]", `{"a": ` + a + `, "\u00e9.": ` + b + "}", ` {"":` + b + `,"" :` + a + "}\n"}[random.IntN(3)]
}

func TestBlockContextAgreesWithHCLInJSON(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		file, _ := hcljson.Parse([]byte(randomJSON(random, 1+random.IntN(4))), "main.tf.json")
		checkContexts(t, file)
	}
}
