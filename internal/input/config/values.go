package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/input/guard"
	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
)

// value is a field of a Config that text can be parsed into.
type value struct {
	set           func(string) error
	list, boolean bool
	// words are the fixed values that it takes, for help and completion.
	words []string
}

func (v value) offering(words ...string) value {
	v.words = words
	return v
}

type parser[T any] func(string) (T, error)

func scalar[T any](field *T, parse parser[T]) value {
	return value{set: func(s string) error {
		parsed, err := parse(strings.TrimSpace(s))
		if err == nil {
			*field = parsed
		}
		return err
	}}
}

func list[T any](field *[]T, parse parser[T]) value {
	return value{list: true, set: func(s string) error {
		parsed, err := parse(s)
		if err == nil {
			*field = append(*field, parsed)
		}
		return err
	}}
}

func text(field *string) value { return scalar(field, parseText) }

func choice[T ~string](field *T, choices ...T) value {
	words := make([]string, len(choices))
	for i, word := range choices {
		words[i] = string(word)
	}
	return scalar(field, oneOf[T](words...)).offering(words...)
}

func choices(field *[]string, words ...string) value {
	return list(field, oneOf[string](words...)).offering(words...)
}

func boolean(field *bool) value {
	v := scalar(field, func(s string) (bool, error) {
		b, err := strconv.ParseBool(s)
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false.", s)
		}
		return b, nil
	})
	v.boolean = true
	return v.offering("true", "false")
}

func parseText(s string) (string, error) { return s, nil }

func parsePath(s string) (string, error) { return withoutQuotes(s), nil }

func parseJobItem(s string) (string, error) {
	item := withoutQuotes(s)
	if strings.TrimSpace(item) == "!" {
		return "", errors.New("an item has nothing after its !. Name the files to leave out, or remove it.")
	}
	return item, nil
}

// withoutQuotes removes quotes around the whole text, which a block of YAML keeps and a shell would not.
func withoutQuotes(s string) string {
	for _, quote := range []string{`"`, `'`} {
		isQuoted := len(s) > 2 && strings.HasPrefix(s, quote) && strings.HasSuffix(s, quote) && strings.Count(s, quote) == 2
		if isQuoted {
			return s[1 : len(s)-1]
		}
	}
	return s
}

func parseToken(s string) (string, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("it has a space, a line break or a character that no token has. Give the token's Secret ID alone.")
	}
	return s, nil
}

func optional[T any](parse parser[T]) parser[*T] {
	return func(s string) (*T, error) {
		parsed, err := parse(s)
		return &parsed, err
	}
}

func oneOf[T ~string](words ...string) parser[T] {
	return func(s string) (T, error) {
		if word := strings.ToLower(s); slices.Contains(words, word) {
			return T(word), nil
		}
		return "", fmt.Errorf("%q is not one of %s.%s", s, strings.Join(words, ", "), suggest.Hint(s, words))
	}
}

func atLeast(least int) parser[int] {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d.", s, least)
		}
		return n, nil
	}
}

func parseMaxFailures(s string) (verdict.FailureLimit, error) {
	switch strings.ToLower(s) {
	case "auto":
		return verdict.Auto, nil
	case "never":
		return verdict.Never, nil
	}
	n, err := atLeast(0)(s)
	if err != nil {
		return 0, fmt.Errorf("%q is not auto, never or a whole number.", s)
	}
	return verdict.FailureLimit(n), nil
}

// ParseDuration reads 90s or 5m. A bare number is seconds.
func ParseDuration(s string) (time.Duration, error) {
	spelled := s
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration. Write 90s, 5m or 1h30m; a bare number is seconds.", s)
	}
	return d, nil
}

func parsePositiveDuration(s string) (time.Duration, error) {
	d, err := ParseDuration(s)
	if err == nil && d == 0 {
		return 0, errors.New("it must be more than zero, such as 5m.")
	}
	return d, err
}

// ParseSize reads a number of bytes, such as 500MB or 2GiB.
func ParseSize(s string) (int64, error) {
	size, err := humanize.ParseBytes(s)
	// The library drops commas, and so would read 1,5GB as 15GB.
	if err != nil || size > math.MaxInt64 || strings.Contains(s, ",") {
		return 0, fmt.Errorf("%q is not a size. Write 500MB or 2GiB.", s)
	}
	return int64(size), nil
}

// parseAssignment never quotes its input, which may be a line of a secret.
func parseAssignment(s string) (Pair, error) {
	before, value, ok := strings.Cut(s, "=")
	name := strings.TrimSpace(before)
	if !ok || name == "" {
		return Pair{}, errors.New("an item is not name=value. In a workflow each line is one item, so put a value of several lines in a file.")
	}
	// Whoever writes "name = value" means neither space. In "name= value" the space may be meant.
	isSpacedOut := !strings.HasSuffix(before, name)
	if isSpacedOut {
		value = strings.TrimLeft(value, " \t")
	}
	return Pair{name, value}, nil
}

var headerSyntax = regexp.MustCompile(`^([\w!#$%&'*+.^|~-]+):[ \t]*([^\x00-\x1f\x7f]*)$`)

func parseHeader(s string) (Pair, error) {
	match := headerSyntax.FindStringSubmatch(strings.TrimSpace(s))
	if match == nil {
		return Pair{}, errors.New("an item is not `Name: value`.")
	}
	return Pair{match[1], match[2]}, nil
}

func parseIndex(s string) (uint64, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number.", s)
	}
	return n, nil
}

func parseCheckIndex(s string) (CheckIndex, error) {
	if name, index, isGuard := guard.Parse(strings.TrimSpace(s)); isGuard {
		return CheckIndex{name, index}, nil
	}
	at := strings.LastIndexByte(s, '=')
	index, err := parseIndex(s[at+1:])
	return CheckIndex{strings.TrimSpace(s[:max(at, 0)]), index}, err
}

// An empty tag is what an unset variable of a workflow leaves behind.
var imageSyntax = regexp.MustCompile(`^(?:([^=]+)= *)?([^\s=:@][^\s=]*[^\s=:@/]|\w)$`)

// ParseImage reads ref, task=ref or group/task=ref.
func ParseImage(s string) (Image, error) {
	match := imageSyntax.FindStringSubmatch(withoutQuotes(strings.TrimSpace(s)))
	if match == nil {
		return Image{}, fmt.Errorf("%q is not an image. Write ghcr.io/acme/web:1.4.2, with task= or group/task= in front to name the task.", s)
	}
	return Image{strings.TrimSpace(match[1]), withoutQuotes(match[2])}, nil
}
