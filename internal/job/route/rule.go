package route

import (
	"regexp"
	"slices"
	"strings"
)

// maxRuleParts bounds the work on one rule, as each && can double its alternatives.
const maxRuleParts = 256

// alternatives spells a Traefik rule as the cases in which it matches, each in one form.
// So Host(`a`) || Host(`b`) has a case in common with Host("B").
func alternatives(rule string) (spelt []string) {
	if strings.Count(rule, "(") > maxRuleParts {
		return []string{rule}
	}
	for _, matchers := range expand(rule) {
		if len(matchers) > 1 {
			matchers = slices.DeleteFunc(matchers, func(matcher string) bool { return matcher == "pathprefix(/)" })
		}
		slices.Sort(matchers)
		spelt = append(spelt, strings.Join(matchers, "&&"))
	}
	return spelt
}

// expand returns cases, each of which is matchers that must all hold.
func expand(rule string) (cases [][]string) {
	rule = strings.TrimSpace(rule)
	if parts := splitOutside(rule, "||"); len(parts) > 1 {
		for _, part := range parts {
			cases = append(cases, expand(part)...)
		}
		return cases
	}
	if parts := splitOutside(rule, "&&"); len(parts) > 1 {
		cases = [][]string{nil}
		for _, part := range parts {
			cases = combine(cases, expand(part))
		}
		return cases
	}
	if strings.HasPrefix(rule, "(") && strings.HasSuffix(rule, ")") {
		return expand(rule[1 : len(rule)-1])
	}
	return expandMatcher(rule)
}

func combine(left, right [][]string) (cases [][]string) {
	for _, l := range left {
		for _, r := range right {
			if len(cases) < maxRuleParts {
				cases = append(cases, slices.Concat(l, r))
			}
		}
	}
	return cases
}

var listMatcher = regexp.MustCompile(`(?is)^(Host|HostSNI|Path|PathPrefix)\s*\((.*)\)$`)

// expandMatcher also reads Traefik 2's Host(`a`, `b`).
func expandMatcher(matcher string) (cases [][]string) {
	match := listMatcher.FindStringSubmatch(matcher)
	if match == nil {
		return [][]string{{strings.ReplaceAll(matcher, `"`, "`")}}
	}
	function := strings.ToLower(match[1])
	for _, argument := range splitOutside(match[2], ",") {
		argument = strings.Trim(argument, " \t\n`\"")
		if strings.HasPrefix(function, "host") {
			argument = strings.ToLower(argument)
		}
		cases = append(cases, []string{function + "(" + argument + ")"})
	}
	return cases
}

// splitOutside splits text where the separator is outside quotes and parentheses.
func splitOutside(text, separator string) (parts []string) {
	var quote byte
	depth, start := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '`' || c == '"':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && i >= start && strings.HasPrefix(text[i:], separator):
			parts, start = append(parts, text[start:i]), i+len(separator)
		}
	}
	return append(parts, text[start:])
}
