package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const hidden = "***"

// Redactor hides secrets in text. It must see text before that is escaped or
// cut. The zero Redactor is ready, and safe for concurrent use.
type Redactor struct {
	mu    sync.Mutex
	forms map[string]bool
	// wording has the formats of the run's messages so far.
	wording result.Wording
	// replacers is nil until it is needed, and again when a secret is added.
	replacers *replacers
}

type replacers struct {
	// words has the secrets that are only letters, and so may occur in our own words. others has the rest.
	words, others *strings.Replacer
	// inFields is words without those that are in the terms, for the name of a field in a diff.
	inFields *strings.Replacer
}

// Add registers a secret, each of its lines, and their usual encodings. It
// returns the lines, for a runner to mask. Parts too short to be told from
// ordinary text are left out, such as the lone brace of a JSON secret.
func (r *Redactor) Add(secret string) (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forms == nil {
		r.forms = map[string]bool{}
	}
	add := func(text string) {
		quoted, _ := json.Marshal(text)
		for _, form := range []string{
			text, url.QueryEscape(text), url.PathEscape(text), string(quoted[1 : len(quoted)-1]),
			base64.RawStdEncoding.EncodeToString([]byte(text)), strings.Join(strings.Fields(text), " "),
		} {
			r.forms[form] = true
		}
		r.replacers = nil
	}
	for _, line := range strings.FieldsFunc(secret, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.TrimSpace(line)
		if len(line) >= credential.MinLength {
			lines = append(lines, line)
			add(line)
		}
	}
	if len(lines) > 0 {
		add(secret)
	}
	return lines
}

// spare keeps the phrases of a message's formats from being redacted.
func (r *Redactor) spare(wording result.Wording) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wording = r.wording.With(wording)
}

func (r *Redactor) clone() *Redactor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Redactor{forms: maps.Clone(r.forms), wording: r.wording}
}

// redact hides the registered secrets, and the credentials of every address.
func (r *Redactor) redact(text string, hasOurWords bool) string {
	replacers, wording := r.current()
	text = replacers.others.Replace(text)
	if replacers.words.Replace(text) == text {
		return redactURLs(text)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		field := fieldOfDiff.FindString(line)
		rest, field := line[len(field):], replacers.inFields.Replace(field)
		if hasOurWords {
			lines[i] = field + replaceOutsideOurWords(rest, wording, replacers.words)
		} else {
			lines[i] = field + replacers.words.Replace(rest)
		}
	}
	return redactURLs(strings.Join(lines, "\n"))
}

func (r *Redactor) current() (*replacers, result.Wording) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replacers != nil {
		return r.replacers, r.wording
	}
	// The longest goes first, so that a secret inside another leaves no rest.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var words, inFields, others []string
	for _, form := range slices.SortedFunc(maps.Keys(r.forms), longestFirst) {
		switch {
		case isInTerms(form):
			words = append(words, form, hidden)
		case letters.MatchString(form):
			words, inFields = append(words, form, hidden), append(inFields, form, hidden)
		default:
			others = append(others, form, hidden)
		}
	}
	r.replacers = &replacers{strings.NewReplacer(words...), strings.NewReplacer(others...), strings.NewReplacer(inFields...)}
	return r.replacers, r.wording
}

var (
	userInfo = regexp.MustCompile(`(?i)(://|%3A%2F%2F)([^\s/"'<>]+)(@|%40)`)
	// An address has a scheme, or is like git@host:path or host.tld/path.
	withQuery  = regexp.MustCompile(`(?:://|@[\w.-]+:|\.[a-z]{2,}/)[^\s"'<>?]*\?[^\s"'<>]+`)
	queryValue = regexp.MustCompile(`([?&;])([^=&;?]+)=([^&]*)`)
)

// redactURLs hides every query value that is not known to be harmless, since a
// signature can go by any name.
func redactURLs(text string) string {
	if !strings.ContainsAny(text, "@?%") {
		return text
	}
	text = credential.ReplacePasswords(text, func(string) string { return hidden })
	text = userInfo.ReplaceAllStringFunc(text, func(match string) string {
		if parts := userInfo.FindStringSubmatch(match); parts[2] != "git" {
			return parts[1] + hidden + parts[3]
		}
		return match
	})
	var redactQuery func(string) string
	redactQuery = func(address string) string {
		return queryValue.ReplaceAllStringFunc(address, func(pair string) string {
			parts := queryValue.FindStringSubmatch(pair)
			harmless := slices.Contains([]string{"archive", "checksum", "depth", "filename", "ref", "region", "version"}, parts[2])
			if harmless && !strings.Contains(parts[3], "%3F") {
				return parts[1] + parts[2] + "=" + redactQuery(parts[3])
			}
			// What closes the sentence around a URL is not part of the value.
			value := strings.TrimRight(parts[3], ".,:)")
			return parts[1] + parts[2] + "=" + hidden + parts[3][len(value):]
		})
	}
	return withQuery.ReplaceAllStringFunc(text, redactQuery)
}
