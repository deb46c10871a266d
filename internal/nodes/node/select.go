// Package node picks nodes from a list, and counts what they have left. It is pure.
package node

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
)

// Term is an item of the node input. Key is empty for a name, an ID or an ID's prefix.
type Term struct{ Key, Value string }

const metaPrefix = "meta."

// ParseTerm reads a name, an ID or key=value.
func ParseTerm(s string) (Term, error) {
	key, value, isSelector := strings.Cut(s, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	keys := []string{"class", "pool", "datacenter"}
	switch {
	case !isSelector:
		return Term{Value: key}, nil
	case !slices.Contains(keys, key) && (!strings.HasPrefix(key, metaPrefix) || key == metaPrefix):
		return Term{}, fmt.Errorf("%q is not class, pool, datacenter or meta.key.%s", key, suggest.Hint(key, keys))
	case value == "":
		// An unset variable of a workflow must not select every node that has no class.
		return Term{}, fmt.Errorf("%s= has no value.", key)
	}
	return Term{key, value}, nil
}

func (t Term) String() string { return strings.TrimPrefix(t.Key+"="+t.Value, "=") }

// Selection is the whole node input.
type Selection []Term

// Names returns the terms that name one node each.
func (s Selection) Names() (names []string) {
	for _, t := range s {
		if t.Key == "" && !slices.Contains(names, t.Value) {
			names = append(names, t.Value)
		}
	}
	return names
}

// Selectors writes the other terms, and is empty if there are none.
func (s Selection) Selectors() string {
	var selectors []string
	for _, t := range s {
		if t.Key != "" {
			selectors = append(selectors, t.String())
		}
	}
	return strings.Join(selectors, " and ")
}

// Filter is the selectors as an expression for Nomad's list of nodes. The
// server must apply it, because that list leaves the meta out.
func (s Selection) Filter() string {
	fields := map[string]string{"class": "NodeClass", "pool": "NodePool", "datacenter": "Datacenter"}
	var parts []string
	for _, t := range s {
		if key, isMeta := strings.CutPrefix(t.Key, metaPrefix); isMeta {
			parts = append(parts, fmt.Sprintf("Meta contains %s and Meta[%[1]s] == %s", quote(key), quote(t.Value)))
		} else if t.Key != "" {
			parts = append(parts, fields[t.Key]+" == "+quote(t.Value))
		}
	}
	return strings.Join(parts, " and ")
}

// quote escapes every sign: the grammar ends a string at any quote, and takes
// one that starts with a slash for the name of a field.
func quote(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < utf8.RuneSelf && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))) {
			quoted.WriteByte(b)
		} else {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		}
	}
	return `"` + quoted.String() + `"`
}

// shortestPrefix keeps a short name, such as "db", from matching an ID by chance.
const shortestPrefix = 4

// Named returns the nodes that a name, an ID or a prefix stands for. A replaced
// machine leaves its old node behind, so one that is down counts only if all are.
func Named(nodes []*api.NodeListStub, name string) []*api.NodeListStub {
	found := keep(nodes, func(n *api.NodeListStub) bool { return n.Name == name || n.ID == name })
	if len(found) == 0 && len(name) >= shortestPrefix {
		return keep(nodes, func(n *api.NodeListStub) bool { return strings.HasPrefix(n.ID, name) })
	}
	if up := keep(found, func(n *api.NodeListStub) bool { return n.Status != api.NodeStatusDown }); len(up) > 0 {
		return up
	}
	return found
}

// Obstacle says why a node takes no work, as in "is down", or is empty.
func Obstacle(n *api.NodeListStub) string {
	switch {
	case n.Status != api.NodeStatusReady:
		return "is " + n.Status
	case n.Drain:
		return "is draining"
	case n.SchedulingEligibility != api.NodeSchedulingEligible:
		return "is ineligible"
	}
	return ""
}

// TakesWork reports whether a node is ready and eligible.
func TakesWork(n *api.NodeListStub) bool { return Obstacle(n) == "" }

// Pool returns a node's pool.
func Pool(n *api.NodeListStub) string { return cmp.Or(n.NodePool, api.NodePoolDefault) }

// Candidates returns the nodes that take work, of a pool and of datacenters, in which * stands for any text.
func Candidates(nodes []*api.NodeListStub, pool string, datacenters []string) []*api.NodeListStub {
	var patterns []string
	for _, datacenter := range datacenters {
		patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(datacenter, "")), `\*`, ".*"))
	}
	wanted := regexp.MustCompile("^(" + cmp.Or(strings.Join(patterns, "|"), ".*") + ")$")
	return keep(nodes, func(n *api.NodeListStub) bool {
		return TakesWork(n) && (pool == api.NodePoolAll || pool == Pool(n)) && wanted.MatchString(n.Datacenter)
	})
}

func keep(nodes []*api.NodeListStub, wanted func(*api.NodeListStub) bool) []*api.NodeListStub {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *api.NodeListStub) bool { return !wanted(n) })
}
