package provenance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// corpus is the text of committed files.
type corpus struct {
	files map[string]bool
	// lines spares most questions a search of the files.
	lines map[string]bool
}

// add keeps a text also as it reads once the escapes of HCL, JSON and YAML are resolved.
func (c *corpus) add(text string) {
	unescaped := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", "$${", "${", "%%{", "%{").Replace(text)
	insert(&c.files, text, unescaped)
	insert(&c.lines, linesOf(text, unescaped)...)
}

func (c *corpus) has(line string) bool {
	if line == "" || c.lines[line] {
		return true
	}
	for text := range c.files {
		if indexOfWhole(text, line) >= 0 {
			return true
		}
	}
	return false
}

// AsCommitted returns a line of one of the run's own jobs as git has it. Where the file
// has ${var.name}, so has the result. It returns false for a line that git lacks.
func (t *Tracker) AsCommitted(line string) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	longestFirst := slices.SortedFunc(maps.Keys(t.variables), func(a, b variable) int {
		return cmp.Or(len(b.value)-len(a.value), strings.Compare(a.name, b.name))
	})
	candidates := []string{line}
	var everyVariable []string
	for _, v := range longestFirst {
		if v.value != "" && strings.Contains(line, v.value) {
			reference := "${var." + v.name + "}"
			candidates = append(candidates, strings.ReplaceAll(line, v.value, reference))
			everyVariable = append(everyVariable, v.value, reference)
		}
	}
	if len(everyVariable) > 0 {
		candidates = append(candidates, strings.NewReplacer(everyVariable...).Replace(line))
	}
	for _, candidate := range candidates {
		if t.isCommitted(strings.TrimSpace(candidate)) {
			return candidate, true
		}
	}
	return "", false
}

// indexOfWhole is strings.Index for a part that neither starts nor ends inside a word.
func indexOfWhole(text, part string) int {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], part)
		if at < 0 {
			return -1
		}
		from += at
		if !isInsideWord(text, from) && !isInsideWord(text, from+len(part)) {
			return from
		}
	}
}

func isInsideWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return isOfWord(before) && isOfWord(after)
}

func isOfWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
