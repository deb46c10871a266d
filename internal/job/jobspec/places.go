package jobspec

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// PlaceInText returns where a line of the template text at p is written: in a heredoc, or in
// the file that file() read. For any other text it returns the place of p, which is not exact.
func (s *Spec) PlaceInText(p Path, line int) (_ result.Place, isExact bool) {
	start, isKnown := s.textStarts[p]
	if !isKnown {
		return s.Place(p), false
	}
	start.Line += line - 1
	return start, true
}

// Spells reports whether the job file has text as it stands, with no variable in it.
func (s *Spec) Spells(text string) bool { return bytes.Contains(s.source, []byte(text)) }

// noteInnerLines notes the lines of the lists and maps that are written out in a free-form value.
func (d *decoder) noteInnerLines(expr hcl.Expression, path Path) {
	note := func(key string, value hcl.Expression) {
		d.spec.lines[path.Field(key)] = value.Range().Start.Line
		d.noteInnerLines(value, path.Field(key))
	}
	items, _ := hcl.ExprList(expr)
	for i, item := range items {
		note(strconv.Itoa(i), item)
	}
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		if key, diags := pair.Key.Value(nil); !diags.HasErrors() && key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
			note(key.AsString(), pair.Value)
		}
	}
}

// noteTextStart notes where a template's text starts, if its lines are those of a file.
func (d *decoder) noteTextStart(attr *hcl.Attribute, text string, path Path) {
	at := attr.Expr.Range()
	isHeredoc := bytes.HasPrefix(at.SliceBytes(d.src), []byte("<<"))
	// A value that is filled in may bring lines of its own.
	keepsItsLines := strings.Count(text, "\n") == at.End.Line-at.Start.Line-1
	if isHeredoc && keepsItsLines {
		d.spec.textStarts[path] = result.Place{File: d.spec.File, Line: at.Start.Line + 1}
	} else if file, wasRead := d.filesRead[text]; wasRead {
		d.spec.textStarts[path] = result.Place{File: file, Line: 1}
	}
}

// notingHost remembers the path of each file that is read, by its content.
type notingHost struct {
	host
	paths map[string]string
}

func (h notingHost) readFile(path string) ([]byte, error) {
	data, err := h.host.readFile(path)
	if err == nil {
		h.paths[string(data)] = path
	}
	return data, err
}

// NameFilesRead gives the files that file() has read the names that findings show.
func (s *Spec) NameFilesRead(name func(path string) string) {
	for p, start := range s.textStarts {
		if start.File != s.File {
			start.File = name(start.File)
			s.textStarts[p] = start
		}
	}
}
