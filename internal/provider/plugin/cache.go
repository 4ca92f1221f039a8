package plugin

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"loam/internal/base/cachefile"
	"loam/internal/base/environ"
)

// cacheFormat is part of each key, so that an entry in another format is not found.
const cacheFormat = "3\n"

// cacheFor is where a package's answers about its schema are kept. It is the zero Entry if they must not be.
func cacheFor(env environ.Env, pkg Package) cachefile.Entry {
	if pkg.Hash == "" || tuningOff(env) {
		return cachefile.Entry{}
	}
	return cachefile.New(pkg.PluginCache, "schemas", cacheFormat+pkg.Hash+"\n"+filepath.Base(pkg.Executable)+featureSwitches(env))
}

// switchPattern matches the names of variables by which providers turn on other resources or
// attributes, such as ARM_FIVEPOINTZERO_BETA. A match too many only costs a cache entry.
var switchPattern = regexp.MustCompile(`(?i)^TF_X_|^[^=]*(BETA|ALPHA|PREVIEW|EXPERIMENT|FEATURE|ENABLE|LEGACY|RESOURCES|DATA_?SOURCES|SCHEMA)`)

// featureSwitches lists the variables that may change a schema, with their values.
func featureSwitches(env environ.Env) string {
	var switches strings.Builder
	for _, variable := range slices.Sorted(slices.Values(env.List())) {
		if switchPattern.MatchString(variable) {
			switches.WriteString("\x00" + variable)
		}
	}
	return switches.String()
}

func storeAnswers(cache cachefile.Entry, a schemaAnswers) {
	if cache != (cachefile.Entry{}) {
		cache.Store(append(protowire.AppendBytes([]byte{byte(a.protocol)}, a.identities), a.schemas...))
	}
}

// loadDeclaration returns nil unless the cache has a usable entry.
func loadDeclaration(cache cachefile.Entry) *declaration {
	data := cache.Load()
	if len(data) == 0 {
		return nil
	}
	identities, size := protowire.ConsumeBytes(data[1:])
	if size < 0 {
		return nil
	}
	d, _, _ := schemaAnswers{protocol: int(data[0]), identities: identities, schemas: data[1+size:]}.read()
	return d
}
