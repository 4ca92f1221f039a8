package statestore

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/base/text"
	"loam/internal/server/base/fault"
)

// Summary is what the server learns from a state's bytes. Of an encrypted one that is little.
type Summary struct {
	Serial  int64  `db:"serial"`
	Lineage string `db:"lineage"`
	MD5     string `db:"md5"`
	// Hash is the name by which journals know these bytes, as journal.Hash gives it.
	Hash string `db:"hash"`
	Size int    `db:"size"`
	// Language is the state's terraform_version.
	Language      string `db:"language"`
	Encrypted     bool   `db:"encrypted"`
	ResourceCount int    `db:"resource_count"`
	OutputCount   int    `db:"output_count"`
}

func (s Summary) empty() bool { return !s.Encrypted && s.ResourceCount == 0 && s.OutputCount == 0 }

// lenient reads the text that the clients' own JSON library reads.
var lenient = jsontext.AllowInvalidUTF8(true)

// summarize also gives the outputs as JSON, or nil for an encrypted state. It asks little
// of a state, so that it takes those of any client. It leaves the size and the hashes to its caller.
func summarize(data io.Reader) (Summary, []byte, error) {
	var file struct {
		Serial     *int64            `json:"serial"`
		Lineage    string            `json:"lineage"`
		Language   string            `json:"terraform_version"`
		Encryption string            `json:"encryption_version"`
		Outputs    map[string]Output `json:"outputs"`
		Resources  []struct {
			Mode      string   `json:"mode"`
			Instances []unread `json:"instances"`
		} `json:"resources"`
	}
	err := json.UnmarshalRead(text.NewReader(data), &file, lenient, jsontext.AllowDuplicateNames(true))
	if isBadJSON(err) { // the cause could quote a secret
		return Summary{}, nil, fault.Invalid.Errorf("the state is not the JSON of a state file")
	} else if err != nil {
		return Summary{}, nil, err
	}
	if file.Serial == nil || *file.Serial < 0 {
		return Summary{}, nil, fault.Invalid.Errorf(`the state needs a "serial" of 0 or more`)
	}
	if strings.ContainsFunc(file.Lineage+file.Language, unicode.IsControl) {
		return Summary{}, nil, fault.Invalid.Errorf(`the state has a control character in its "lineage" or "terraform_version"`)
	}
	summary := Summary{
		Serial: *file.Serial, Lineage: file.Lineage, Language: file.Language, Encrypted: file.Encryption != "", OutputCount: len(file.Outputs),
	}
	if summary.Encrypted {
		return summary, nil, nil
	}
	for _, resource := range file.Resources {
		if resource.Mode == "managed" {
			summary.ResourceCount += len(resource.Instances)
		}
	}
	outputs, err := json.Marshal(file.Outputs, lenient)
	if err != nil {
		return Summary{}, nil, fault.Invalid.Errorf("an output of the state has the same key twice")
	}
	return summary, outputs, nil
}

// unread is an object, or null, of which only the syntax is checked. It is faster than an empty struct, which is read token by token.
type unread struct{}

// UnmarshalJSON implements json.Unmarshaler.
func (*unread) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind != '{' && kind != 'n' {
		return errors.New("it is not an object")
	}
	return nil
}

// isBadJSON tells what is wrong with a text from a failure to read it.
func isBadJSON(err error) bool {
	_, syntactic := errors.AsType[*jsontext.SyntacticError](err)
	_, semantic := errors.AsType[*json.SemanticError](err)
	return syntactic || semantic || errors.Is(err, io.ErrUnexpectedEOF)
}
