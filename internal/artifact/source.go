package artifact

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	getter "github.com/hashicorp/go-getter"
)

// source is an address as a client's go-getter will see it.
type source struct {
	getter string
	url    *url.URL
	// subdir is what follows "//". We apply it to the listing ourselves.
	subdir string
}

var (
	forcedGetter = regexp.MustCompile(`^([A-Za-z0-9]+)::(.+)$`)
	scpAddress   = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)
)

// withOptions merges options into the query. Like the client, it re-encodes
// the query even when there are none, which a signed URL may notice.
func withOptions(address string, options map[string]string) (string, error) {
	const github = "git@github.com:"
	rest, onGitHub := strings.CutPrefix(address, github)
	u, err := url.Parse(rest)
	if err != nil {
		if scpAddress.MatchString(rest) {
			return "", errors.New("a Nomad client reads the user@host:path form only for github.com. Write git::ssh://user@host/path")
		}
		return "", fmt.Errorf("it is not a URL: %w", errors.Unwrap(err))
	}
	query := u.Query()
	for name, value := range options {
		query.Set(name, value)
	}
	u.RawQuery = query.Encode()
	if onGitHub {
		return github + u.String(), nil
	}
	return u.String(), nil
}

// parseSource refuses what a client has no getter for, and anything that would
// read the runner's own disk.
func parseSource(address string) (source, error) {
	// go-getter's Bitbucket detector asks Bitbucket which VCS it is. Only git is left there.
	if strings.HasPrefix(address, "bitbucket.org/") {
		address = "git::https://" + address
	}
	detected, err := getter.Detect(address, "", []getter.Detector{
		new(getter.GitHubDetector), new(getter.GitLabDetector), new(getter.GitDetector), new(getter.S3Detector), new(getter.GCSDetector),
	})
	if err != nil {
		return source{}, errors.New("it has no scheme, and a Nomad client does not read local paths. Start it with https://, git::, s3:: or gcs::")
	}
	var s source
	if match := forcedGetter.FindStringSubmatch(detected); match != nil {
		s.getter, detected = match[1], match[2]
	}
	detected, s.subdir = getter.SourceDirSubdir(detected)
	if s.url, err = url.Parse(detected); err != nil {
		return source{}, fmt.Errorf("it is not a URL: %w", errors.Unwrap(err))
	}
	s.getter = cmp.Or(s.getter, s.url.Scheme)
	if s.subdir != "" {
		if s.subdir = strings.TrimPrefix(path.Clean(s.subdir), "/"); hasDotDot(s.subdir) {
			return source{}, errors.New(`the part after "//" leaves the download. Remove the ".."`)
		}
	}
	switch {
	case s.getter == "file" || s.url.Scheme == "file" || s.url.Host == "":
		return source{}, errors.New("it names a local path, which is never fetched. Serve the file over HTTP, git, S3 or GCS, or embed it with a template block and file()")
	case !slices.Contains([]string{"http", "https", "git", "hg", "s3", "gcs"}, s.getter):
		return source{}, fmt.Errorf("a Nomad client has no getter for %q. Use http, https, git, hg, s3 or gcs", s.getter)
	}
	return s, nil
}

func (s source) isHTTP() bool { return s.getter == "http" || s.getter == "https" }

func (s source) isRepository() bool { return s.getter == "git" || s.getter == "hg" }

// IsAddress tells a go-getter address from a local path or glob.
func IsAddress(text string) bool {
	return strings.Contains(text, "://") || forcedGetter.MatchString(text) || scpAddress.MatchString(text) ||
		slices.ContainsFunc([]string{"github.com/", "gitlab.com/", "bitbucket.org/"}, func(host string) bool { return strings.HasPrefix(text, host) })
}

func hasDotDot(name string) bool {
	return slices.Contains(splitTarget(name), "..")
}

// checkChecksumOption applies the server's rules to options.checksum.
func checkChecksumOption(value string) error {
	if strings.TrimSpace(value) != value {
		return errors.New("its checksum has white space around it, so the download will fail. If it comes from file(), wrap that in trimspace()")
	}
	kind, digest, _ := strings.Cut(value, ":")
	if kind == "file" {
		return errors.New("a file: checksum is refused in options by Nomad. Put it in the source instead, as ?checksum=file:…")
	}
	size, known := map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
	if !known {
		return errors.New("its checksum must be type:hex, with md5, sha1, sha256 or sha512 as the type")
	}
	if raw, err := hex.DecodeString(digest); err != nil || len(raw) != size {
		return fmt.Errorf("its %s checksum must be %d hex digits", kind, 2*size)
	}
	return nil
}
