package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// The limits of a manifest once its aliases are expanded.
const (
	maxNodes = 100_000
	maxBytes = textfile.MaxBytes
)

type decoder struct {
	file     string
	findings result.Findings
}

func (d *decoder) place(n *yaml.Node) result.Place { return result.Place{File: d.file, Line: n.Line} }

func (d *decoder) errorf(n *yaml.Node, format string, args ...any) {
	d.refuse(d.place(n), format, args...)
}

// refuse drops repeats, which every use of an anchor would make.
func (d *decoder) refuse(at result.Place, format string, args ...any) {
	if f := result.Errorf(result.CodeManifest, format, args...).At(at); len(d.findings) < 50 && !slices.Contains(d.findings, f) {
		d.findings = append(d.findings, f)
	}
}

var syntaxError = regexp.MustCompile(`^(?s)yaml: (?:line (\d+): )?(.*)`)

// document returns nil after an error.
func (d *decoder) document(data []byte) *yaml.Node {
	src, line, err := textfile.Decode(data)
	if err != nil {
		d.refuse(result.Place{File: d.file, Line: line}, "%v.", err)
		return nil
	}
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(src)); ; {
		var doc yaml.Node
		switch err := stream.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			d.refuse(result.Place{File: d.file}, "the manifest is empty. It needs version: 1, and jobs.")
			return nil
		case errors.Is(err, io.EOF):
			return d.withinLimits(root)
		case err != nil:
			d.explainSyntax(err, src)
			return nil
		case isEmpty(doc.Content[0]):
		case root != nil:
			d.errorf(&doc, "a manifest is one YAML document. Remove the --- before this one.")
			return nil
		default:
			root = doc.Content[0]
		}
	}
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

func (d *decoder) explainSyntax(err error, src []byte) {
	at, message, advice := result.Place{File: d.file, Line: 1}, err.Error(), `Check the indentation, and put quotes around text that has ": " or starts with a sign.`
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1])
		at.Line, message = max(line, 1), match[2]
	}
	if before, _, found := bytes.Cut(src, []byte(":\u00a0")); found {
		at.Line, advice = 1+bytes.Count(before, []byte("\n")), "This line has a no-break space after its colon; use a plain one."
	}
	if i := bytes.Index(src, []byte("\n\t")); i >= 0 {
		at.Line, advice = 2+bytes.Count(src[:i], []byte("\n")), "This line is indented with a tab; use spaces."
	}
	// The name of the anchor is left out, as it may be a password that starts with a star.
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := bytes.Cut(src, []byte("*"+match[1]))
		at.Line, message = 1+bytes.Count(before, []byte("\n")), "a value starts with *, and no anchor has its name"
	}
	d.refuse(at, "this is not YAML: %s. %s", message, advice)
}

func (d *decoder) withinLimits(root *yaml.Node) *yaml.Node {
	nodes, size := 0, 0
	// An anchor that holds itself never ends, and so passes the limit too.
	for stack := []*yaml.Node{root}; len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = append(stack[:len(stack)-1], resolve(n).Content...)
		if nodes, size = nodes+1+len(resolve(n).Content)/64, size+len(resolve(n).Value); nodes > maxNodes || size > maxBytes {
			d.errorf(n, "with its aliases expanded, the manifest has more than %d values or %d MB. Use fewer aliases within aliases.", maxNodes, maxBytes>>20)
			return nil
		}
	}
	return root
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func describe(n *yaml.Node) string {
	switch {
	case isEmpty(n):
		return `nothing (for an empty text, write "")`
	case n.Kind == yaml.ScalarNode:
		return "one value"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	}
	return "a mapping"
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries in order, with those that << merges in.
func (d *decoder) pairs(name string, n *yaml.Node) (pairs []pair) {
	if n.Kind != yaml.MappingNode && !isEmpty(n) {
		d.errorf(n, "%s must be a mapping, as in `key: value`, not %s.", name, describe(n))
		return nil
	}
	seen, merged := map[string]int{}, []pair{}
	for entry := range slices.Chunk(n.Content, 2) {
		key, value := resolve(entry[0]), resolve(entry[1])
		switch {
		case key.Kind != yaml.ScalarNode:
			d.errorf(key, "a key of %s is %s. A workflow's ${{ … }} is not filled in here; pass such values in var.", name, describe(key))
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, source := range value.Content {
				merged = append(merged, d.pairs("<<", resolve(source))...)
			}
		case key.Tag == "!!merge":
			merged = append(merged, d.pairs("<<", value)...)
		case seen[key.Value] > 0:
			d.errorf(key, "the key %q is also on line %d. Remove one.", key.Value, seen[key.Value])
		default:
			seen[key.Value], pairs = key.Line, append(pairs, pair{key, value})
		}
	}
	for _, p := range merged {
		if seen[p.key.Value] == 0 {
			seen[p.key.Value], pairs = p.key.Line, append(pairs, p)
		}
	}
	return pairs
}

var plainLiteral = regexp.MustCompile(`^(true|false|null|0|-?[1-9]\d*)$`)

// expression writes a list or a mapping as HCL, for a variable of such a type.
func (d *decoder) expression(key string, n *yaml.Node) string {
	var parts []string
	switch {
	case n.Kind == yaml.SequenceNode:
		for _, child := range n.Content {
			parts = append(parts, d.expression(key, resolve(child)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case n.Kind == yaml.MappingNode:
		for _, p := range d.pairs(key, n) {
			parts = append(parts, d.expression(key, p.key)+" = "+d.expression(key, p.value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case n.Tag != "!!str" && plainLiteral.MatchString(n.Value):
		return n.Value
	}
	quoted, _ := json.Marshal(n.Value)
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(quoted))
}
