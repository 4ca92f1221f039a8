// Package loamhcl reads loam.hcl, the file beside a root module's that only Loam reads.
package loamhcl

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/text"
	"loam/internal/lang/config"
	"loam/internal/model/rule"
)

// FileName is the name of the file.
const FileName = "loam.hcl"

// File is what the file holds.
type File struct {
	Rules rule.Set
	// rootBlocks are evaluated only for "loam all", by Roots.
	rootBlocks hcl.Blocks
}

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: string(rule.Protect)}, {Type: string(rule.IgnoreChanges)}, {Type: string(rule.IgnoreDrift)}, {Type: string(rule.Limit)},
	{Type: rootBlock, LabelNames: []string{"name"}},
}}

// Read reads the file in dir. Where there is none, the File is empty.
func Read(sources *config.Sources, env environ.Env, dir string) (File, hcl.Diagnostics) {
	name := filepath.Join(dir, FileName)
	source, err := text.ReadFileIn(env, name)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	if err != nil {
		return File{}, diag.FromError("Cannot read "+FileName, err)
	}
	parsed, diags := sources.Parse(name, source)
	if diags.HasErrors() {
		return File{}, diags
	}
	content, diags := parsed.Body.Content(fileSchema)
	var file File
	for _, block := range content.Blocks {
		if block.Type == rootBlock {
			file.rootBlocks = append(file.rootBlocks, block)
			continue
		}
		r, more := decodeRule(block)
		file.Rules = append(file.Rules, r)
		diags = append(diags, more...)
	}
	if diags.HasErrors() {
		return File{}, diags
	}
	return file, diags
}
