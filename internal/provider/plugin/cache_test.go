package plugin

import (
	"fmt"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/model/schema"
	"loam/internal/provider/plugin/wire"
)

func cachedPackage(t *testing.T) Package {
	home := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	pkg := simPackage("sim")
	pkg.Hash = "h1:one"
	return pkg
}

func TestCachedSchemaNeedsNoProcess(t *testing.T) {
	pkg := cachedPackage(t)
	s := start(t, New(environ.Env{}, pkg))
	pkg.Executable = filepath.Join(t.TempDir(), filepath.Base(pkg.Executable))
	cached, diags := New(environ.Env{}, pkg).Schema(t.Context())
	s.check(diags)
	s.equal(len(cached.Types), len(s.schema.Types))
	pkg.Hash = "h1:other"
	_, diags = New(environ.Env{}, pkg).Schema(t.Context())
	s.refuses(diags, "did not start")
}

func TestAFeatureSwitchHasACacheEntryOfItsOwn(t *testing.T) {
	pkg := cachedPackage(t)
	plain := cacheFor(environ.Env{}, pkg)
	t.Setenv("AWS_SESSION_TOKEN", "beta")
	if cacheFor(environ.Env{}, pkg) != plain {
		t.Error("a credential changed the entry")
	}
	t.Setenv("ARM_FIVEPOINTZERO_BETA", "true")
	if cacheFor(environ.Env{}, pkg) == plain {
		t.Error("the schema without the switch would be used")
	}
}

func TestAnUnusableEntryIsFetchedAgain(t *testing.T) {
	pkg := cachedPackage(t)
	cache := cacheFor(environ.Env{}, pkg)
	for _, entry := range []string{"", "\x06", "\x06\x7f", "\x06\x00\x12\x7f"} {
		cache.Store([]byte(entry))
		if d := loadDeclaration(cache); d != nil {
			t.Errorf("%q gave %+v", entry, d)
		}
	}
	start(t, New(environ.Env{}, pkg)).create("sim_object", values{"name": str("a")})
	if loadDeclaration(cache) == nil {
		t.Error("the entry was not replaced")
	}
}

func TestAMalformedTypeLeavesTheOthersUsable(t *testing.T) {
	withType := func(text string) *wire.Schema {
		return &wire.Schema{Block: &wire.Schema_Block{Attributes: []*wire.Schema_Attribute{{Name: "a", Type: []byte(text)}}}}
	}
	encoded, err := proto.Marshal(&wire.GetProviderSchema_Response{
		ResourceSchemas: map[string]*wire.Schema{"good": withType(`"string"`), "bad": withType(`"strong"`)},
	})
	d, _, readErr := schemaAnswers{protocol: 6, schemas: encoded}.read()
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	if d.schema.Resource(addr.Resource{Type: "good"}) == nil || d.schema.Resource(addr.Resource{Type: "bad"}) != nil {
		t.Errorf("got %+v", d.schema)
	}
}

func TestCachedDeclarationIsTheFetchedOne(t *testing.T) {
	pkg := cachedPackage(t)
	start(t, New(environ.Env{}, pkg))
	cached, fetched := loadDeclaration(cacheFor(environ.Env{}, pkg)), start(t, New(environ.Env{}, simPackage("sim"))).Provider.(*client).declaration
	if !sameDeclaration(t, cached, fetched) {
		t.Errorf("cached %+v, fetched %+v", cached, fetched)
	}
}

func sameDeclaration(t *testing.T, a, b *declaration) bool {
	encode := func(d *declaration) string {
		data, err := schema.Encode(d.schema)
		if err != nil {
			t.Error(err)
		}
		return fmt.Sprint(d.plansDeletes, d.schemaOptional, d.moves, d.generates, string(data))
	}
	return a != nil && b != nil && encode(a) == encode(b)
}

func TestProcessThatFetchedTheSchemaServesTheFirstStart(t *testing.T) {
	start(t, New(environ.Env{}, simPackage("sim")))
	running := 0
	for range live.Range {
		running++
	}
	if running != 1 {
		t.Errorf("%d processes are running", running)
	}
}
