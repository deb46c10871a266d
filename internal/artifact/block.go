package artifact

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/taskenv"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// block is one artifact block, for one allocation, on its way through a check.
type block struct {
	spec  api.TaskArtifact // canonical
	label string
	place result.Place

	source source
	// pick is the one file that mode = "file" takes from a repository.
	pick string
	dest string
	// request is nil if the block is not to be fetched.
	request *request
	listing *listing
	// files is what arrives, by its path in the tree.
	files []placed

	findings result.Findings
}

type placed struct {
	path string
	entry
}

func (b *block) note(level result.Level, code result.Code, subject, format string, args ...any) {
	b.findings = append(b.findings, b.finding(level, code, subject, format, args...))
}

func (b *block) finding(level result.Level, code result.Code, subject, format string, args ...any) result.Finding {
	message := fmt.Sprintf(format, args...)
	if code == result.CodeArtifactUnverified {
		message = "not verified: " + message
	}
	return result.Finding{Level: level, Code: code, Message: b.label + ": " + message + ".", Place: b.place, Subject: subject, Wording: result.Wording(format)}
}

func (b *block) errorf(code result.Code, format string, args ...any) {
	b.note(result.Error, code, *b.spec.GetterSource, format, args...)
}

func (b *block) warnf(code result.Code, format string, args ...any) {
	b.note(result.Warning, code, *b.spec.GetterSource, format, args...)
}

// prepare does what needs no download, and sets b.request if one can be made.
func (b *block) prepare(task *api.Task, names *taskenv.Scope, t *tree) {
	mode := *b.spec.GetterMode
	if *b.spec.GetterSource == "" {
		b.errorf(result.CodeArtifact, "it has no source")
		return
	}
	if !slices.Contains([]string{"any", "file", "dir"}, mode) {
		b.errorf(result.CodeArtifact, `its mode is %q. Use "any", "file" or "dir"`, mode)
	}
	address := names.Expand(*b.spec.GetterSource)
	options, headers := names.ExpandValues(b.spec.GetterOptions), names.ExpandValues(b.spec.GetterHeaders)
	unknown := slices.Clone(names.Unknown)
	if checksum, ok := options["checksum"]; ok && !taskenv.HasNames(b.spec.GetterOptions["checksum"]) {
		if err := checkChecksumOption(checksum); err != nil {
			b.errorf(result.CodeChecksum, "%v", err)
		}
	}
	var ok bool
	if b.dest, ok = t.destination(names.Expand(*b.spec.RelativeDest)); !ok {
		b.errorf(result.CodeArtifactLayout, "its destination %q is outside the task's directory and the shared alloc/. Use a path such as local/app or ${NOMAD_ALLOC_DIR}/app", *b.spec.RelativeDest)
	} else if within(b.dest, t.task+"/secrets") {
		b.warnf(result.CodeArtifactLayout, "a destination under secrets/ fails on clients that inspect artifacts, which are those without Landlock. Use local/")
	}
	for _, name := range unknown {
		if why, never := whyUnknown(name, task); never {
			b.errorf(result.CodeArtifact, "%s", why)
		} else {
			b.warnf(result.CodeArtifactUnverified, "%s", why)
		}
	}
	if len(unknown) > 0 || b.findings.Refused() {
		return
	}

	address, err := withOptions(address, options)
	if err == nil {
		b.source, err = parseSource(address)
	}
	if err != nil {
		b.errorf(result.CodeArtifact, "%v", err)
		return
	}
	b.checkSource(t, len(headers) > 0)
	if !b.findings.Refused() {
		b.request = b.newRequest(headers)
	}
}

func (b *block) checkSource(t *tree, hasHeaders bool) {
	mode, checksum := *b.spec.GetterMode, b.source.url.Query().Get("checksum")
	if *b.spec.GetterInsecure && b.source.isHTTP() {
		b.warnf(result.CodeArtifactInsecure, "insecure = true lets anyone on the way swap it. Trust the server's authority on the clients instead, or at least set a checksum")
	}
	if list, ok := strings.CutPrefix(checksum, "file:"); ok && hasHeaders {
		if u, err := url.Parse(list); err == nil && u.Host != b.source.url.Host {
			b.warnf(result.CodeArtifactInsecure, "its headers are also sent to %s, for the checksum file. Put the checksum itself in options", u.Host)
		}
	}
	if mode == "file" && t.preexisting(b.dest) {
		b.errorf(result.CodeArtifactLayout, `with mode = "file" the destination is the file's own path, but %q is a directory. Add a file name`, *b.spec.RelativeDest)
	} else if mode == "file" && strings.HasSuffix(*b.spec.RelativeDest, "/") {
		b.warnf(result.CodeArtifactLayout, `with mode = "file" it arrives as a file named %q, not in a directory. Add a file name to the destination`, path.Base(b.dest))
	}
	if !b.source.isRepository() || mode == "file" {
		return
	}
	if checksum != "" {
		b.errorf(result.CodeChecksum, "a repository cannot have a checksum. Remove it, and set the ref option to a commit")
	}
	if b.source.subdir == "" && t.preexisting(b.dest) {
		b.errorf(result.CodeArtifactLayout, `a repository cannot be cloned into %q, which exists already. Set destination = "local/repo"`, *b.spec.RelativeDest)
	}
}

func (b *block) newRequest(headers map[string]string) *request {
	u := *b.source.url
	req := &request{Getter: b.source.getter, Mode: *b.spec.GetterMode, Insecure: *b.spec.GetterInsecure}
	// go-getter would copy the file through any link, so we clone and look instead.
	if b.source.isRepository() && req.Mode == "file" {
		query := u.Query()
		query.Del("checksum")
		b.pick, req.Mode = path.Base(u.Path), "any"
		u.Path, u.RawPath, u.RawQuery = path.Dir(u.Path), "", query.Encode()
	}
	req.URL = u.String()
	if b.source.isHTTP() {
		req.Headers = http.Header{}
		for name, value := range headers {
			req.Headers.Set(name, value)
		}
	}
	return req
}
