package jobspec

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
)

// maxReadBytes is the size of the largest file that file() and filebase64() read.
const maxReadBytes = 64 << 20

// host is what an evaluation needs of the process that asked for it.
type host interface {
	noteGiven(values []givenValue)
	readFile(path string) ([]byte, error)
}

// localHost is the host in the process that has the Options.
type localHost struct {
	onValue func(path []string, text string)
	onRead  func(path string)
}

func (h localHost) noteGiven(values []givenValue) {
	if h.onValue == nil {
		return
	}
	for _, value := range values {
		h.onValue(value.Path, value.Text)
	}
}

func (h localHost) readFile(path string) ([]byte, error) {
	if h.onRead != nil {
		h.onRead(path)
	}
	return textfile.ReadUpTo(path, maxReadBytes)
}

// givenValue is one string or number within a value that a variable was given.
type givenValue struct {
	// Path has the variable's name, and then the map keys that lead to the text.
	Path []string
	Text string
}

// noteGiven keeps the strings and numbers of a variable's value, and passes them on.
func (d *decoder) noteGiven(name string, value cty.Value) {
	given := appendGiven(nil, []string{name}, value)
	d.given = append(d.given, given...)
	d.host.noteGiven(given)
}

func appendGiven(given []givenValue, path []string, value cty.Value) []givenValue {
	if value.IsNull() || !value.IsKnown() {
		return given
	}
	typ := value.Type()
	switch {
	case typ == cty.String:
		return append(given, givenValue{path, value.AsString()})
	case typ == cty.Number:
		return append(given, givenValue{path, value.AsBigFloat().Text('f', -1)})
	case !value.CanIterateElements():
		return given
	}
	hasKeys := typ.IsMapType() || typ.IsObjectType()
	for key, element := range value.Elements() {
		elementPath := path
		if hasKeys {
			elementPath = slices.Concat(path, []string{key.AsString()})
		}
		given = appendGiven(given, elementPath, element)
	}
	return given
}
