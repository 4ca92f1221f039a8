package rest

import (
	"slices"

	"loam/internal/server/vcs/forge"
)

// Entry is a file or a folder in a Git tree.
type Entry struct {
	Path, Mode, Hash string
	Folder           bool
}

// TreeLister lists a commit or a tree, with all below it if recursive is set. It says whether the list is whole.
type TreeLister func(hash string, recursive bool) (entries []Entry, whole bool, err error)

// ChangedFiles compares the trees of two commits, since the forges' own comparisons stop at a few hundred files.
// Where a tree is too large to list at once, it descends only into the folders that differ.
func (list TreeLister) ChangedFiles(from, to string) ([]string, error) {
	paths, err := list.compare("", from, to)
	slices.Sort(paths)
	return paths, err
}

// pair is what two trees have under one name. The side that lacks it is zero.
type pair [2]Entry

func (list TreeLister) compare(prefix, from, to string) (paths []string, _ error) {
	if from == to {
		return nil, nil
	}
	files, _, whole, err := list.both(from, to, true)
	var folders map[string]pair
	if err == nil && !whole {
		files, folders, whole, err = list.both(from, to, false)
	}
	if err != nil {
		return nil, err
	} else if !whole {
		return nil, &forge.Error{Reason: forge.ErrTooLarge, Detail: "the folder /" + prefix + " has too many files"}
	}
	for name, file := range files {
		if file[0] != file[1] {
			paths = append(paths, prefix+name)
		}
	}
	for name, folder := range folders {
		below, err := list.compare(prefix+name+"/", folder[0].Hash, folder[1].Hash)
		if err != nil {
			return nil, err
		}
		paths = append(paths, below...)
	}
	return paths, nil
}

// both lists two trees side by side. An empty hash is an empty tree.
func (list TreeLister) both(from, to string, recursive bool) (files, folders map[string]pair, whole bool, _ error) {
	files, folders = map[string]pair{}, map[string]pair{}
	for side, hash := range []string{from, to} {
		if hash == "" {
			continue
		}
		entries, whole, err := list(hash, recursive)
		if err != nil || !whole {
			return nil, nil, false, Cause(err)
		}
		for _, entry := range entries {
			kind := files
			if entry.Folder {
				kind = folders
			}
			p := kind[entry.Path]
			p[side] = entry
			kind[entry.Path] = p
		}
	}
	return files, folders, true, nil
}
