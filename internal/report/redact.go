package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const hidden = "***"

// Redactor hides secrets in text. It must see text before that is escaped or
// cut. The zero Redactor is ready, and safe for concurrent use.
type Redactor struct {
	mu       sync.Mutex
	forms    []string
	replacer *strings.Replacer
}

// Add registers a secret, each of its lines, and their usual encodings. It
// returns the lines, for a runner to mask. Parts too short to be told from
// ordinary text are left out, such as the lone brace of a JSON secret.
func (r *Redactor) Add(secret string) (lines []string) {
	const shortest = 4
	r.mu.Lock()
	defer r.mu.Unlock()
	add := func(text string) {
		quoted, _ := json.Marshal(text)
		r.forms = append(r.forms, text, url.QueryEscape(text), url.PathEscape(text), string(quoted[1:len(quoted)-1]),
			base64.RawStdEncoding.EncodeToString([]byte(text)), strings.Join(strings.Fields(text), " "))
	}
	for _, line := range strings.FieldsFunc(secret, func(c rune) bool { return c == '\n' || c == '\r' }) {
		if line = strings.TrimSpace(line); len(line) >= shortest && !slices.Contains(r.forms, line) {
			lines = append(lines, line)
			add(line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	add(secret)
	// The longest goes first, so that a secret inside another leaves no rest.
	slices.SortFunc(r.forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r.forms = slices.Compact(r.forms)
	r.replacer = nil
	return lines
}

func (r *Redactor) clone() *Redactor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Redactor{forms: slices.Clone(r.forms)}
}

// Redact hides the registered secrets, and the credentials of every URL.
func (r *Redactor) Redact(text string) string {
	r.mu.Lock()
	if r.replacer == nil {
		var pairs []string
		for _, form := range r.forms {
			pairs = append(pairs, form, hidden)
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	replacer := r.replacer
	r.mu.Unlock()
	return redactURLs(replacer.Replace(text))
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
