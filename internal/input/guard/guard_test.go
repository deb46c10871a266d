package guard

import (
	"math"
	"strings"
	"testing"
	"unicode"
)

func TestALineHasNoASCIIAndParses(t *testing.T) {
	for _, want := range []uint64{0, 1, 0xabcdef, math.MaxUint64} {
		line := Line("postgres", "default", want)
		if strings.ContainsFunc(line, func(r rune) bool { return r <= unicode.MaxASCII }) {
			t.Errorf("a secret could be part of %q", line)
		}
		name, index, ok := Parse(line)
		if !ok || index != want || name != Name("postgres", "default") || !IsName(name) {
			t.Errorf("Parse(%q) = %q, %d, %t; want the index %d", line, name, index, ok, want)
		}
	}
}

func TestOtherTextIsNoGuard(t *testing.T) {
	name := Name("web", "default")
	for _, text := range []string{"", "7", "web=7", name, name + "=7", name + "7β", name + strings.Repeat("π", 17)} {
		if _, _, ok := Parse(text); ok {
			t.Errorf("%q passed for a guard", text)
		}
	}
}
