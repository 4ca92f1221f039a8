package comment_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"loam/internal/server/vcs/comment"
	"loam/internal/ui/diff"
)

func TestACommentReadsFromTheWorstToTheDetails(t *testing.T) {
	got := comment.Write(comment.Review{
		Marker: "m", Commit: "0123abcd", URL: "https://loam.test/r", Notices: []comment.Phrase{comment.Say("It lacks %s.", "main")},
		Workspaces: []comment.Workspace{{
			Name: "net", URL: "https://loam.test/n", Status: comment.Say("1 to add"), Findings: []comment.Phrase{comment.Say("1 check passed")},
			Plan: &comment.Plan{
				Counts: diff.Counts{Add: 1, Remove: 1}, Diff: "  # a.b\n      ~ size = 1 -> 2",
				Losses: []comment.Change{{"replace", "a.b", "size"}}, Others: []comment.Change{{"update", "output.id", ""}},
			},
		}, {Name: "app", URL: "https://loam.test/a", Status: comment.Say("No changes"), Upstream: []string{"net"}, Plan: &comment.Plan{}}},
	}, 65_000)
	want := strings.ReplaceAll(`<!-- m -->
### Plan: 1 to add, 0 to change, 1 to destroy, in 1 workspace

Commit '0123abcd' · [Open in Loam](https://loam.test/r)

> It lacks 'main'.

**Destroyed or replaced**

- **replace** 'a.b' in 'net': 'size'

| Workspace | Plan |
| --- | --- |
| ['net'](https://loam.test/n) | 1 to add |
| ['app'](https://loam.test/a) | No changes, against the planned outputs of 'net' |

**Errors and checks**

- 'net': 1 check passed

<details><summary>Changes in <code>net</code></summary>

- update 'output.id'

'''diff
   # a.b
~        size = 1 -> 2
'''

</details>
`, "'", "`")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// planted stands in every text that a user can choose.
const planted = "PLANTED"

var hostile = []string{
	"`", "``", "```", "````diff", "~~~", "\n", "\n\n", "\r", "\r\n", "\u2028", "\u0085", " ", "    ", "\t", "|", `\`, `\|`, "\x00", "\xff", "%s", "%",
	"@" + planted, "#1 " + planted, "\n/merge " + planted, "\nloam apply\n", "</details>", "<img src=" + planted + ">", "<!--", "-->",
	"[" + planted + "](https://" + planted + ".test)", "https://" + planted + ".test", "**" + planted + "**", "- " + planted, "+ ", "> ",
}

func hostileReview(random *rand.Rand) comment.Review {
	word := func() string {
		var b strings.Builder
		for range random.IntN(8) {
			b.WriteString(hostile[random.IntN(len(hostile))])
		}
		return b.String()
	}
	changes := func() []comment.Change { return []comment.Change{{word(), word(), word()}, {"create", word(), word()}} }
	phrase := func() comment.Phrase { return comment.Say("said %s and %s", word(), word()) }
	r := comment.Review{Marker: "m", Commit: word(), URL: "https://loam.test", Notices: []comment.Phrase{phrase()}}
	for i := range 3 {
		r.Workspaces = append(r.Workspaces, comment.Workspace{
			Name: fmt.Sprint("_w", i, ".test_"), URL: "https://loam.test", Status: phrase(), Apply: phrase(), ApplyURL: "https://loam.test", Upstream: []string{word()},
			Unreviewed: changes(), Findings: []comment.Phrase{phrase()}, Plan: &comment.Plan{Losses: changes(), Others: changes(), Diff: word() + word() + word()},
		})
	}
	return r
}

// outsideCode is all that goldmark, the parser of Gitea, finds outside code spans and fenced blocks.
func outsideCode(t *testing.T, source []byte) string {
	var found strings.Builder
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	if err := ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n := node.(type) {
		case *ast.CodeSpan, *ast.FencedCodeBlock:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			found.Write(n.Value(source))
		case *ast.Link:
			found.Write(n.Destination)
		case *ast.AutoLink:
			found.Write(n.URL(source))
		case *ast.RawHTML:
			found.Write(n.Segments.Value(source))
		case *ast.HTMLBlock:
			found.Write(n.Lines().Value(source))
		}
		return ast.WalkContinue, nil
	}); err != nil {
		t.Fatal(err)
	}
	return found.String()
}

func TestWhatUsersWriteStaysInCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		limit := 2000 + random.IntN(6000)
		body := comment.Write(hostileReview(random), limit)
		if len(body) > limit || !utf8.ValidString(body) || strings.ContainsAny(body, "\x00\r\u2028\u0085") {
			t.Fatalf("the comment has %d bytes for a limit of %d, or is not plain text:\n%q", len(body), limit, body)
		}
		if loose := outsideCode(t, []byte(body)); strings.Contains(loose, planted) || strings.Contains(loose, "loam apply") {
			t.Fatalf("a user's text has left its code:\n%s\nOutside code it has:\n%s", body, loose)
		}
		fences := 0
		for line := range strings.Lines(body) {
			if strings.HasPrefix(line, "/") || strings.HasPrefix(line, "loam") {
				t.Fatalf("a line could be a command:\n%s", body)
			} else if strings.HasPrefix(line, "```") {
				fences++
			}
		}
		if folds := strings.Count(body, "\n<details>"); fences > 2*folds || fences%2 != 0 || strings.Count(body, "\n</details>") != folds {
			t.Fatalf("a block is not closed, or closed by a user's line:\n%s", body)
		}
	}
}

func TestALongCommentKeepsItsLossesFirst(t *testing.T) {
	const limit, workspaces, losses = 65_535, 40, 20
	var r comment.Review
	for i := range workspaces {
		p := &comment.Plan{Diff: strings.Repeat("  + size = 1\n", 4000)}
		for j := range losses {
			change := comment.Change{Verb: "destroy", Address: fmt.Sprintf("a.b[%d]", j), Cause: strings.Repeat("why ", 50)}
			p.Losses, p.Others = append(p.Losses, change), append(p.Others, comment.Change{Verb: "create", Address: change.Address, Cause: change.Cause})
		}
		r.Workspaces = append(r.Workspaces, comment.Workspace{Name: fmt.Sprint("w", i), Plan: p})
	}
	body := comment.Write(r, limit)
	if len(body) > limit || len(body) < limit*9/10 || strings.Count(body, "**destroy**") != workspaces*losses || strings.Count(body, "The end is left out") != workspaces {
		t.Errorf("of %d bytes, it has %d, with %d losses", limit, len(body), strings.Count(body, "**destroy**"))
	}
	body = comment.Write(r, 8000)
	if shown := strings.Count(body, "**destroy**"); len(body) > 8000 || shown < 150 || !strings.Contains(body, fmt.Sprintf("… and %d more.", workspaces*losses-shown)) {
		t.Errorf("a short comment does not count the losses that it leaves out:\n%s", body)
	}
}
