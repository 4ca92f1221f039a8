package fingerprint

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/lang/eval"
	"loam/internal/lang/funcs"
	"loam/internal/model/attrpath"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// The items of objects get fingerprints of their own up to a number that keeps them a small part of the state.
const (
	minItems       = 300
	objectsPerItem = 4
	// fewItems are not worth the search for an input that is so small.
	fewItems = 8
)

// taker goes through a program backwards, so that it knows all the uses of a value when it comes to it.
type taker struct {
	table    *eval.Table
	settings map[addr.ProviderConfig][]cty.Value
	texts    func() map[string]bool
	// live holds the resources that have objects after the plan.
	live map[addr.ConfigResource]bool
	// uses is indexed by node. That of a block is the use of its each.value, and that of an End the use of the whole module.
	uses []use

	taken  state.Fingerprints
	drafts map[Key]plan.Draft
	// steering holds the literals that values are compared with, and locations the settings that say where objects are.
	steering, locations map[string]bool
	// itemizable holds the inputs that have only one fingerprint so far.
	itemizable []itemizable
	// fileUses holds the use of the files that each expression reads, by its place.
	fileUses    map[hcl.Range]use
	secretFiles []string
	// readsText holds the places that read a file for more than its hash. hashedFiles is as secretFiles.
	readsText   map[hcl.Range]bool
	hashedFiles []string
}

// itemizable is an input with objects in it.
type itemizable struct {
	whole plan.Draft
	// items adds the fingerprints that may take the place of the whole one.
	items func(into *fingerprints)
}

// fingerprints holds those of an input and its items.
type fingerprints struct {
	drafts []plan.Draft
	names  map[Key]state.Digest
}

// Take takes the fingerprints of a plan, from the table that it was made in and the settings that its providers were given.
func Take(program *eval.Program, table *eval.Table, p *plan.Plan, settings map[addr.ProviderConfig][]cty.Value) *plan.Inputs {
	t := &taker{
		table: table, settings: settings, texts: sync.OnceValue(func() map[string]bool { return storedTexts(p) }),
		live: map[addr.ConfigResource]bool{}, uses: make([]use, len(program.Nodes)),
		taken: state.Fingerprints{}, drafts: map[Key]plan.Draft{}, steering: map[string]bool{}, locations: map[string]bool{},
		fileUses: map[hcl.Range]use{}, readsText: map[hcl.Range]bool{},
	}
	objects := t.findLive(p)
	for _, node := range slices.Backward(program.Order) {
		t.node(node)
	}
	t.itemize(minItems + objects/objectsPerItem)
	inputs := &plan.Inputs{Fingerprints: t.taken, Public: t.public()}
	for _, key := range slices.Sorted(maps.Keys(t.drafts)) {
		inputs.Drafts = append(inputs.Drafts, t.drafts[key])
	}
	inputs.Files, inputs.Contents = t.files()
	return inputs
}

// public lists the locations, and the texts that are spelt out in the form of an expression anyway.
func (t *taker) public() []string {
	public := maps.Clone(t.locations)
	for _, d := range t.drafts {
		for _, text := range d.Texts {
			if t.steering[text] {
				public[text] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(public))
}

// findLive returns the number of objects after the plan.
func (t *taker) findLive(p *plan.Plan) (objects int) {
	changed := make(map[addr.Object]bool, len(p.Changes))
	for _, change := range p.Changes {
		changed[change.Addr] = true
		if !change.After.IsNull() {
			t.live[change.Addr.Config()] = true
			objects++
		}
	}
	for at := range p.Prior.Objects {
		if !changed[at] {
			t.live[at.Config()] = true
			objects++
		}
	}
	return objects
}

func (t *taker) put(key Key, digest state.Digest) { put(t.taken, key, digest) }

// putDraft takes the fingerprint at once if the input has no texts.
func (t *taker) putDraft(d plan.Draft) {
	switch earlier, ok := t.drafts[Key(d.Key)]; {
	case len(d.Texts) == 0:
		t.put(Key(d.Key), digestOfDraft(d, none))
	case ok && !sameDraft(earlier, d):
		t.put(Key(d.Key), ambiguous)
	default:
		t.drafts[Key(d.Key)] = d
	}
}

func (t *taker) node(node eval.Node) {
	id := node.Declaration().ID
	switch n := node.(type) {
	case *eval.Variable:
		t.variable(n)
	case *eval.Local:
		t.expr(KeyOf(n), n.Expr, t.uses[id].named(n.Name, false), nil)
	case *eval.Output:
		u := use{stored: true, shown: true}
		if call := n.Module.Caller; call != nil {
			u = t.uses[id].and(t.uses[call.End.ID]).named(n.Name, n.Config.Sensitive || n.Config.Ephemeral)
		}
		t.expr(KeyOf(n), n.Expr, u, nil)
	case *eval.Call:
		t.put(KeyOf(n), digestOfHeader(n))
		t.repetition(n, n.Repetition)
	case *eval.Resource:
		t.resource(n)
	case *eval.Provider:
		t.provider(n)
	case *eval.Check, *eval.End, *eval.Import:
	}
}

func (t *taker) repetition(block eval.Node, r eval.Repetition) {
	if expr := r.Expr(); expr != nil {
		secret := r.ForEach != nil && t.uses[block.Declaration().ID].secret
		t.expr(KeyOf(block).Repetition(), expr, use{stored: true, secret: secret}, nil)
	}
}

func (t *taker) variable(v *eval.Variable) {
	u := t.uses[v.ID].named(v.Name, v.Config.Sensitive || v.Config.Ephemeral || v.Config.Hidden)
	public := u.stored && !u.private()
	if v.Module.Caller == nil {
		if public {
			t.value(KeyOf(v), t.table.Root().Value(v))
		}
		return
	}
	if v.Config.Defaults != nil && public {
		t.value(KeyOf(v).defaults(), defaultsValue(v.Config.Defaults))
	}
	switch {
	case v.Argument != nil:
		u = use{stored: u.stored, secret: u.private(), shown: u.shown && keepsValues(v.Config.Type)}
		t.expr(ArgumentKey(v), v.Argument, u, v.Module.Caller)
		if !u.stored { // Without any fingerprint it would pass for new, once it is used.
			t.put(ArgumentKey(v), ambiguous)
		}
	case public && v.Config.Default != cty.NilVal:
		if d, ok := draftOfValue(KeyOf(v), v.Config.Default); ok {
			t.putDraft(d)
		}
	}
}

func (t *taker) resource(r *eval.Resource) {
	stored := r.Addr.Mode == addr.Managed || r.Addr.Mode == addr.Data
	key, live := KeyOf(r), t.live[r.Addr] && stored
	for _, provisioner := range r.Provisioners {
		for _, ref := range provisioner.Refs {
			t.pass(ref, use{secret: true}, r)
		}
	}
	if r.Body != nil {
		ignores := r.Config.IgnoreAllChanges || len(r.Config.IgnoreChanges) > 0
		t.body(key, r.Body, use{stored: live, secret: !stored, shown: live && !ignores}, r)
	}
	if live {
		t.put(key, digestOfHeader(r))
	}
	t.repetition(r, r.Repetition)
}

func (t *taker) provider(p *eval.Provider) {
	key, settings := KeyOf(p), t.settings[p.Addr]
	useOf := func(name string) use {
		public := len(settings) > 0 && !IsCredential(p.Body.Schema, name) && !slices.ContainsFunc(settings, func(all cty.Value) bool {
			return !isPublicSetting(name, attrpath.Get(all, cty.GetAttrPath(name)), t.texts)
		})
		if public && SaysWhere(p.Body.Schema, name) {
			for _, all := range settings {
				eachText(attrpath.Get(all, cty.GetAttrPath(name)), func(text string) { t.locations[text] = true })
			}
		}
		return use{stored: len(settings) > 0, secret: !public}
	}
	for _, argument := range p.Body.Arguments {
		t.expr(key.Child(argument.Name), argument.Expr, useOf(argument.Name), p)
	}
	for _, nested := range p.Body.Nested {
		t.nested(key.Child(nested.Name), nested, useOf(nested.Name), p)
	}
	if len(settings) > 0 {
		t.put(key, digestOfHeader(p))
	}
	t.repetition(p, p.Repetition)
}

// body, like nested and expr, reports whether the iterator of a dynamic block around it goes into a secret.
func (t *taker) body(key Key, b *eval.Body, u use, block eval.Node) (secretIterator bool) {
	for _, argument := range b.Arguments {
		own := u
		if isSecretAttribute(b.Schema.Attributes[argument.Name]) {
			own = use{stored: u.stored, secret: true}
		}
		secretIterator = t.expr(key.Child(argument.Name), argument.Expr, own, block) || secretIterator
	}
	for _, nested := range b.Nested {
		secretIterator = t.nested(key.Child(nested.Name), nested, u, block) || secretIterator
	}
	return secretIterator
}

func (t *taker) nested(key Key, n *eval.Nested, u use, block eval.Node) (secretIterator bool) {
	if u.stored {
		t.put(key, digestOfBlocks(n))
	}
	for i, inner := range n.Blocks {
		own := u
		own.shown = u.shown && inner.ForEach == nil
		secret := t.body(key.Nth(i), inner.Body, own, block)
		if inner.ForEach != nil {
			own.secret = own.secret || secret
			secret = t.expr(key.Nth(i).Repetition(), inner.ForEach, own, block) || secret
		}
		secretIterator = secretIterator || secret
	}
	return secretIterator
}

// expr takes the fingerprint of an expression, and passes its use on to what it refers to. Block is the one whose each it sees.
func (t *taker) expr(key Key, expr *eval.Expr, u use, block eval.Node) (secretIterator bool) {
	native := Native(expr.Source)
	if native == nil {
		return false
	}
	var f flow
	f.follow(native, u)
	uses := make([]use, len(expr.Refs))
	for i, ref := range expr.Refs {
		uses[i] = use{stored: u.stored, secret: true}
		if found, ok := f.uses[ref.Range]; ok {
			uses[i] = found
		}
		delete(f.uses, ref.Range)
	}
	// What is left are iterators. If one goes into a secret, so may all that they are taken from.
	for _, of := range f.uses {
		secretIterator = secretIterator || of.private()
	}
	if secretIterator && !u.private() {
		return t.expr(key, expr, use{stored: u.stored, secret: true}, block)
	}
	for i, ref := range expr.Refs {
		t.pass(ref, uses[i], block)
	}
	t.secretFiles = append(t.secretFiles, f.secretFiles...)
	t.hashedFiles = append(t.hashedFiles, f.hashedFiles...)
	if place := expr.Source.Range(); f.readsFiles {
		t.readsText[place] = f.readsText
		t.fileUses[place] = t.fileUses[place].and(use{stored: u.stored, secret: len(f.secretFiles) > 0})
	}
	if u.stored {
		t.syntax(key, native, u.private())
	}
	return secretIterator
}

// pass adds to the use of what a reference names.
func (t *taker) pass(ref eval.Ref, u use, block eval.Node) {
	node := ref.Needs()
	if _, isResource := node.(*eval.Resource); isResource { // Its arguments have uses of their own.
		return
	}
	u = use{stored: u.stored, secret: u.private(), shown: u.shown && isWhole(ref)}
	if ref.Kind == addr.EachRef && ref.Name == "value" {
		node = block
	}
	if node != nil {
		t.uses[node.Declaration().ID] = t.uses[node.Declaration().ID].and(u)
	}
}

func (t *taker) syntax(key Key, expr hclsyntax.Expression, private bool) {
	if private {
		t.putDraft(textOf(expr, formOnly).draft(key))
		return
	}
	all := textOf(expr, whole)
	for _, text := range all.steering {
		t.steering[text] = true
	}
	if !all.hasObjects {
		t.putDraft(all.draft(key))
		return
	}
	t.itemizable = append(t.itemizable, itemizable{all.draft(key), func(into *fingerprints) { into.addSyntax(key, expr) }})
}

func (f *fingerprints) addSyntax(key Key, expr hclsyntax.Expression) {
	written := textOf(expr, itemized)
	f.drafts = append(f.drafts, written.draft(key))
	for i, object := range written.objects {
		items := Items(object)
		f.names[key.Nth(i)] = digestOfNames(items)
		for name, item := range items {
			if isSecretName(name) {
				f.drafts = append(f.drafts, textOf(item, formOnly).draft(key.Nth(i).Child(name)))
			} else {
				f.addSyntax(key.Nth(i).Child(name), item)
			}
		}
	}
}

func (t *taker) value(key Key, v cty.Value) {
	d, public := draftOfValue(key, v)
	if public && hasEntries(v) {
		t.itemizable = append(t.itemizable, itemizable{d, func(into *fingerprints) { into.addValue(key, v) }})
	} else if public {
		t.putDraft(d)
	}
}

func (f *fingerprints) addValue(key Key, v cty.Value) {
	d, _ := draftOfValue(key, v)
	f.drafts = append(f.drafts, d)
	if hasEntries(v) {
		entries := attrpath.Entries(v)
		f.names[key.names()] = digestOfNames(entries)
		for name, entry := range entries {
			f.addValue(key.Child(name), entry)
		}
	}
}

// itemize spends a number of fingerprints, first on the inputs that come first in the program, which most others use.
func (t *taker) itemize(budget int) {
	done := map[uint64]plan.Draft{}
	for _, input := range slices.Backward(t.itemizable) {
		if earlier, ok := done[input.whole.Key]; ok && sameDraft(earlier, input.whole) { // Another call of the module has it.
			continue
		}
		done[input.whole.Key] = input.whole
		items := fingerprints{names: map[Key]state.Digest{}}
		if budget >= fewItems {
			input.items(&items)
		}
		n := len(items.drafts) + len(items.names)
		if n == 0 || n > budget {
			t.putDraft(input.whole)
			continue
		}
		budget -= n - 1
		for _, d := range items.drafts {
			t.putDraft(d)
		}
		for key, digest := range items.names {
			t.put(key, digest)
		}
	}
}

// files takes the fingerprints of the files that no secret is read from, and lists them by the places that read them.
// Contents holds those of them of which the configuration takes no hash, which would confirm guesses just as well.
func (t *taker) files() (byPlace map[string][]string, contents map[string]string) {
	reads := t.table.Files.Reads()
	secret, hashed := map[string]bool{}, map[string]bool{}
	for read := range reads {
		named := func(end string) bool { return end != "" && strings.HasSuffix(read.Path, end) }
		u, known := t.fileUses[read.Range]
		secret[read.Path] = secret[read.Path] || read.Sensitive || !known || u.secret || slices.ContainsFunc(t.secretFiles, named)
		hashed[read.Path] = hashed[read.Path] ||
			u.stored && read.Kind == funcs.Content && (!t.readsText[read.Range] || slices.ContainsFunc(t.hashedFiles, named))
	}
	byPlace, contents = map[string][]string{}, map[string]string{}
	for read, found := range reads {
		if secret[read.Path] || !t.fileUses[read.Range].stored || found == "" {
			continue
		}
		name := FileName(read.Access)
		t.put(fileKey(name), digestOf([]byte(found)))
		byPlace[read.Range.String()] = append(byPlace[read.Range.String()], name)
		if read.Kind == funcs.Content && !hashed[read.Path] {
			contents[read.Path] = found
		}
	}
	for place, names := range byPlace {
		slices.Sort(names)
		byPlace[place] = slices.Compact(names)
	}
	return byPlace, contents
}

// FileName stands for what a function finds in the file system: its kind of access, a space, and a path or pattern.
func FileName(access funcs.Access) string {
	return string(access.Kind) + " " + path.Join(filepath.ToSlash(access.Path), access.Pattern)
}
