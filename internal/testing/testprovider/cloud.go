package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// The cloud is these files in $SIM_DIR:
//
//	objects/ID.json  a live object; its id is NAME-GENERATION
//	ledger           "create ID", "update ID" and "delete ID", in the order done
//	calls            calls that change nothing: configure, read, data, plan-delete, move, meta, open, renew, close
//	defer-read-ID    made by a test: the reading of that object is deferred
//	used/ID          an id that was given out
//	children/ID/ID   an object that has, or once had, the first as its parent
func inCloud(names ...string) string {
	path := os.Getenv("SIM_DIR")
	if path == "" {
		panic("SIM_DIR is not set")
	}
	for _, name := range names {
		path = filepath.Join(path, url.QueryEscape(name))
	}
	return path
}

func writeFile(path string, flag int, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func appendLine(file string, words ...string) {
	if err := writeFile(inCloud(file), os.O_APPEND, strings.Join(words, " ")+"\n"); err != nil {
		panic(err)
	}
}

// storedNames are the attributes that the cloud keeps.
var storedNames = []string{"name", "value", "secret", "tags", "size", "parent", "region", "revision"}

// reading counts this process's reads that are under way.
var reading atomic.Int64

// awaitRead waits for $SIM_READ_MS milliseconds. It refuses a read while $SIM_READ_LIMIT others are under way.
func awaitRead() error {
	milliseconds, _ := strconv.Atoi(os.Getenv("SIM_READ_MS"))
	limit, _ := strconv.Atoi(os.Getenv("SIM_READ_LIMIT"))
	defer reading.Add(-1)
	if reading.Add(1) > int64(limit) && limit > 0 {
		return errors.New("too many reads at once")
	}
	time.Sleep(time.Duration(milliseconds) * time.Millisecond)
	return nil
}

// fetch returns nil for an object that does not exist.
func fetch(id string) fields {
	data, err := os.ReadFile(inCloud("objects", id+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored map[string]json.RawMessage
	must(stored, json.Unmarshal(must(data, err), &stored))
	object := fields{}
	for _, name := range storedNames {
		t := resourceType["sim_object"].AttributeType(name)
		object[name] = cty.NullVal(t)
		if raw, ok := stored[name]; ok {
			object[name] = must(ctyjson.Unmarshal(raw, t))
		}
	}
	return object
}

func save(verb string, object fields, password string) error {
	id := object.text("id")
	if parent := object.text("parent"); parent != "" {
		if fetch(parent) == nil {
			return fmt.Errorf("parent %q does not exist", parent)
		}
		if err := writeFile(inCloud("children", parent, id), 0, ""); err != nil {
			return err
		}
	}
	stored := map[string]ctyjson.SimpleJSONValue{}
	for _, name := range storedNames {
		if !object[name].IsNull() {
			stored[name] = ctyjson.SimpleJSONValue{Value: object[name]}
		}
	}
	if password != "" {
		stored["password"] = ctyjson.SimpleJSONValue{Value: cty.StringVal(password)}
	}
	// A rename keeps a kill from leaving half an object.
	draft, path := inCloud("drafts", id), inCloud("objects", id+".json")
	err := errors.Join(writeFile(draft, os.O_TRUNC, string(must(json.Marshal(stored)))), os.MkdirAll(filepath.Dir(path), 0o755), os.Rename(draft, path))
	if err == nil {
		appendLine("ledger", verb, id)
	}
	return err
}

func newID(name string) string {
	for generation := 1; ; generation++ {
		id := fmt.Sprint(name, "-", generation)
		if err := writeFile(inCloud("used", id), os.O_EXCL, ""); !errors.Is(err, fs.ErrExist) {
			return must(id, err)
		}
	}
}

func remove(id string) error {
	children, _ := os.ReadDir(inCloud("children", id))
	for _, entry := range children {
		if child := must(url.QueryUnescape(entry.Name())); fetch(child).text("parent") == id {
			return fmt.Errorf("%q is in use by %q", id, child)
		}
	}
	if err := os.RemoveAll(inCloud("objects", id+".json")); err != nil {
		return err
	}
	appendLine("ledger", "delete", id)
	return nil
}
