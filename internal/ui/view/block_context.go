package view

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcled"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/base/fastcty"
)

// sourceFiles holds the files that one batch of diagnostics may quote.
type sourceFiles struct {
	byName map[string]*hcl.File
	// searches counts the searches of each JSON file, and containers indexes those that are searched often.
	searches   map[*hcl.File]int
	containers map[*hcl.File][]*container
}

func newSourceFiles(byName map[string]*hcl.File) sourceFiles {
	return sourceFiles{byName, map[*hcl.File]int{}, map[*hcl.File][]*container{}}
}

// searchesBeforeIndex is about how many searches of a JSON file cost as much as indexing it.
const searchesBeforeIndex = 100

// context returns what hcled.ContextString does, which tries every block of the file in turn.
func (s sourceFiles) context(file *hcl.File, offset int) string {
	if file.Nav == nil || !fastcty.Enabled() {
		return hcled.ContextString(file, offset)
	}
	if body, native := file.Body.(*hclsyntax.Body); native {
		return headerAt(body.Blocks, offset)
	}
	s.searches[file]++
	if s.searches[file] == searchesBeforeIndex {
		s.containers[file] = containersOf(file.Bytes)
	}
	if all := s.containers[file]; all != nil {
		return pathAt(all, offset)
	}
	return hcled.ContextString(file, offset)
}

func headerAt(blocks hclsyntax.Blocks, offset int) string {
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].Range().End.Byte > offset })
	if i == len(blocks) || !blocks[i].Range().ContainsOffset(offset) {
		return ""
	}
	var header strings.Builder
	header.WriteString(blocks[i].Type)
	for _, label := range blocks[i].Labels {
		fmt.Fprintf(&header, " %q", label)
	}
	return header.String()
}

// container is an object or array in a JSON file.
type container struct {
	start, end int
	parent     *container
	// step is how a path goes from the parent to the container, such as .name or [2].
	step string
}

// containersOf lists the containers of a file by their starts. It returns nil unless the file is valid JSON.
func containersOf(source []byte) (all []*container) {
	in := jsontext.NewDecoder(bytes.NewBuffer(source), jsontext.AllowDuplicateNames(true))
	var open *container
	var lastText string
	for {
		within, position := in.StackIndex(in.StackDepth())
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			return nil
		}
		switch token.Kind() {
		case '"':
			lastText = token.String()
		case '{', '[':
			open = &container{start: int(in.InputOffset()) - 1, parent: open, step: "." + lastText}
			if within == '[' {
				open.step = fmt.Sprintf("[%d]", position)
			}
			all = append(all, open)
		case '}', ']':
			open.end, open = int(in.InputOffset()), open.parent
		}
	}
}

func pathAt(all []*container, offset int) (path string) {
	i := sort.Search(len(all), func(i int) bool { return all[i].start > offset })
	for c := all[max(i-1, 0)]; c.parent != nil; c = c.parent {
		if offset < c.end {
			path = c.step + path
		}
	}
	return strings.TrimPrefix(path, ".")
}
