package verify

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	endpointPrefix  = "endpoint."
	allocationsName = "allocations"
	jobName         = "job"
	versionName     = "version"
)

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

// groupReference is $1 or ${1}, as in the replacement of PromQL's label_replace.
var groupReference = regexp.MustCompile(`^\d+$`)

func namesIn(text string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		if !groupReference.MatchString(match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

func checkPlaceholders(text string) error {
	for _, name := range namesIn(text) {
		label, isEndpoint := strings.CutPrefix(name, endpointPrefix)
		if isEndpoint && label != "" || slices.Contains([]string{allocationsName, jobName, versionName}, name) {
			continue
		}
		return fmt.Errorf("${%s} is no placeholder. There are ${endpoint.LABEL}, ${allocations}, ${job} and ${version}.", name)
	}
	return nil
}

// labels returns the ports that the check names.
func (c Check) labels() (labels []string) {
	if c.Kind == Test {
		return nil
	}
	for _, name := range namesIn(c.Text) {
		if label, isEndpoint := strings.CutPrefix(name, endpointPrefix); isEndpoint {
			labels = append(labels, label)
		}
	}
	return labels
}

// NamesEndpoints reports whether the check is made once for each allocation.
func (c Check) NamesEndpoints() bool { return len(c.labels()) > 0 }

// NamesAllocations reports whether the check tells one version's allocations from another's, and so can judge canaries.
func (c Check) NamesAllocations() bool {
	return c.Kind == Test || c.NamesEndpoints() || slices.Contains(namesIn(c.Text), allocationsName)
}

// Subject is what is under test.
type Subject struct {
	Job     string
	Version uint64
	Allocs  []Alloc
	// Reached has the probes that the version before has answered.
	Reached []Check
	// MayBeOld is true if the old version still serves, and the checks cannot tell it from the canaries.
	MayBeOld bool
}

// Alloc is an allocation, with address:port for each label of its ports.
type Alloc struct {
	ID        string
	Endpoints map[string]string
}

// values is what one request's placeholders stand for.
type values struct {
	Subject
	endpoint func(label string) string
}

// standIn serves where only a check's form is tested.
func standIn() values {
	return values{
		Subject:  Subject{Job: "job", Allocs: []Alloc{{ID: "00000000-0000-0000-0000-000000000000"}}},
		endpoint: func(string) string { return "192.0.2.1:80" },
	}
}

// request is a check with nothing left to fill in.
type request struct {
	Check
	// allocID is set if the check is made once for each allocation.
	allocID string
}

// requests returns none if no allocation has the ports that the check names.
func (c Check) requests(s Subject) (requests []request) {
	if !c.NamesEndpoints() {
		if c.NamesAllocations() && len(s.Allocs) == 0 {
			return nil
		}
		return []request{{Check: c.fill(values{Subject: s})}}
	}
	for _, a := range s.Allocs {
		lacksAPort := slices.ContainsFunc(c.labels(), func(label string) bool { return a.Endpoints[label] == "" })
		if !lacksAPort {
			requests = append(requests, request{c.fill(values{s, func(label string) string { return a.Endpoints[label] }}), a.ID})
		}
	}
	return requests
}

// fill replaces the placeholders. A job's ID is the user's text, and must stay text in a URL and in a query's string.
func (c Check) fill(v values) Check {
	escape := url.PathEscape
	if c.Kind == Query {
		escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	}
	c.subject = v.replaceIn(c.subject, escape(v.Job))
	c.contains = v.replaceIn(c.contains, v.Job)
	return c
}

func (v values) replaceIn(text, job string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		switch label, isEndpoint := strings.CutPrefix(name, endpointPrefix); {
		case isEndpoint:
			return v.endpoint(label)
		case name == jobName:
			return job
		case name == versionName:
			return strconv.FormatUint(v.Version, 10)
		case name == allocationsName:
			ids := make([]string, len(v.Allocs))
			for i, a := range v.Allocs {
				ids[i] = a.ID
			}
			return strings.Join(ids, "|")
		}
		return match
	})
}
