// Package verify judges a release by what it really does: it makes HTTP probes and Prometheus queries, and says
// what a test in the cluster is. A check passes only on evidence. Without any it is inconclusive, and never a failure.
package verify

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Kind tells probes, queries and tests apart.
type Kind int

// The kinds of Check.
const (
	Probe Kind = iota
	Query
	Test
)

// Check is one item of verify-url, verify-query or verify-job.
type Check struct {
	Kind Kind
	// Job says whose check it is, or is empty.
	Job string
	// Text is the item without that.
	Text string
	// IsDefault is true for a check from a manifest's defaults, which is meant for the services that it fits.
	IsDefault bool
	// Spec is a test's job, once its file has been read.
	Spec *jobspec.Spec

	// subject is the URL or the PromQL, with its placeholders.
	subject string
	// contains is what a probe's body must have, if anything.
	contains string
	// A query's value must stand in this relation to limit.
	comparison comparison
	limit      float64
}

// comparison is one of PromQL's own operators.
type comparison string

func (c comparison) holds(value, limit float64) bool {
	return map[comparison]bool{
		"<": value < limit, "<=": value <= limit, ">": value > limit, ">=": value >= limit, "==": value == limit, "!=": value != limit,
	}[c]
}

var (
	ownerSyntax = regexp.MustCompile(`^([\w./-]+):\s+`)
	probeSyntax = regexp.MustCompile(`(?s)^(\S+)(?:\s+contains\s+(\S.*))?$`)
	querySyntax = regexp.MustCompile(`(?s)^(.*?[^\s<>=!])\s*(<=|>=|==|!=|<|>)\s*([-+]?[\d.][\d.eE+-]*)$`)
)

func newCheck(kind Kind, item string) Check {
	c := Check{Kind: kind, Text: strings.TrimSpace(item)}
	if owner := ownerSyntax.FindStringSubmatch(c.Text); owner != nil {
		c.Job, c.Text = owner[1], c.Text[len(owner[0]):]
	}
	return c
}

// ParseProbe reads "URL" or "URL contains TEXT".
func ParseProbe(item string) (Check, error) {
	c := newCheck(Probe, item)
	match := probeSyntax.FindStringSubmatch(c.Text)
	if match == nil {
		return c, fmt.Errorf("%q is neither a URL nor `URL contains TEXT`. Write a space in a URL as %%20.", c.Text)
	}
	c.subject, c.contains = match[1], withoutQuotes(match[2])
	if err := checkPlaceholders(c.Text); err != nil {
		return c, err
	}
	if !isWebAddress(c.fill(standIn()).subject) {
		return c, fmt.Errorf("%q is not a URL. Write one such as https://shop.example.com/health, or http://${endpoint.http}/health.", c.subject)
	}
	return c, nil
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// withoutQuotes lets a text be quoted, as people expect. One that has quotes inside too, as a piece of JSON does, stays whole.
func withoutQuotes(text string) string {
	for _, quote := range []string{`"`, `'`} {
		if len(text) > 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) && strings.Count(text, quote) == 2 {
			return text[1 : len(text)-1]
		}
	}
	return text
}

// ParseQuery reads a PromQL query, a comparison and a number. Only Prometheus can tell whether the query parses.
func ParseQuery(item string) (Check, error) {
	c := newCheck(Query, item)
	notAQuery := fmt.Errorf("%q does not end with a comparison and a number. Write one such as sum(rate(errors[1m])) < 0.01, on one line.", c.Text)
	match := querySyntax.FindStringSubmatch(c.Text)
	if match == nil {
		return c, notAQuery
	}
	limit, err := strconv.ParseFloat(match[3], 64)
	if err != nil {
		return c, notAQuery
	}
	c.subject, c.comparison, c.limit = match[1], comparison(match[2]), limit
	return c, checkPlaceholders(c.Text)
}

// wanted says what passes.
func (c Check) wanted() string {
	switch {
	case c.Kind == Query:
		return fmt.Sprintf("one number %s %v", c.comparison, c.limit)
	case c.contains != "":
		return fmt.Sprintf("a status of 2xx, and a body that contains %q", c.contains)
	}
	return "a status of 2xx"
}
