package command

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/textfile"
)

// parse reads one item of the job input: a file, a glob, an address or "-".
func (l *loader) parse(ctx context.Context, dir, item string, vars jobspec.Options, opts config.Options) (specs []*jobspec.Spec) {
	parse := func(name string, data []byte) {
		spec, findings := jobspec.Parse(name, data, vars)
		if l.findings = append(l.findings, opts.Weigh(findings)...); spec != nil {
			specs = append(specs, spec)
		}
	}
	switch _, missing := os.Stat(resolve(dir, item)); {
	case item == "-":
		if data, err := l.readStdin(ctx); err != nil {
			l.refuse(result.CodeJobFile, result.Place{}, "cannot read standard input: %v.", err)
		} else {
			parse("<stdin>", data)
		}
	case missing != nil && artifact.IsAddress(item):
		download, findings := l.fetcher.Download(ctx, item)
		if l.findings = append(l.findings, findings...); download == nil {
			return nil
		}
		defer download.Remove()
		var files []string
		vars.Root = download.Root
		vars.Dir, files = l.findJobs(item, download)
		for _, file := range files {
			if _, data, ok := l.readFile("job file", "", file); ok {
				name, _ := filepath.Rel(download.Root, file)
				parse(remoteName(item, name), data)
			}
		}
	default:
		for _, name := range l.expand(dir, item) {
			if path, data, ok := l.readFile("job file", dir, name); ok && !l.hasFile(path) {
				parse(path, data)
			}
		}
	}
	return specs
}

// hasFile lets globs overlap.
func (l *loader) hasFile(path string) bool {
	for _, u := range l.units {
		if u.Spec.File == path && len(l.cfg.Jobs) > 0 {
			return true
		}
	}
	return false
}

// readStdin gives way to a signal, which a blocked read would not.
func (l *loader) readStdin(ctx context.Context) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = textfile.ReadFrom(l.Stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// expand returns the files that a glob matches, relative to dir if it was.
func (l *loader) expand(dir, pattern string) []string {
	if _, err := os.Stat(resolve(dir, pattern)); err == nil || !strings.ContainsAny(pattern, "*?[{") {
		return []string{pattern}
	}
	matches, err := doublestar.Glob(resolve(dir, pattern))
	if matches = slices.DeleteFunc(matches, isDir); err != nil || len(matches) == 0 {
		l.refuse(result.CodeJobFile, result.Place{}, "no job file matches %s.%s", resolve(dir, pattern), l.missingHint(resolve(dir, pattern)))
	}
	for i, match := range matches {
		if rel, err := filepath.Rel(dir, match); err == nil && !filepath.IsAbs(pattern) {
			matches[i] = rel
		}
	}
	slices.Sort(matches)
	return matches
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readFile returns the path by which findings name the file, and its bytes.
func (l *loader) readFile(what, dir, name string) (path string, data []byte, ok bool) {
	path = resolve(dir, name)
	data, err := textfile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		l.refuse(result.CodeJobFile, result.Place{}, "the %s %s does not exist.%s", what, path, l.missingHint(path))
	case isDir(path):
		l.refuse(result.CodeJobFile, result.Place{}, "the %s %s is a directory. Name its files, as in %s.", what, path, filepath.Join(name, "*.nomad.hcl"))
	case err != nil:
		l.refuse(result.CodeJobFile, result.Place{File: path}, "cannot read the %s: %v.", what, err)
	}
	return path, data, err == nil
}

func (l *loader) missingHint(path string) string {
	var siblings []string
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		siblings = append(siblings, entry.Name())
	}
	checkout, _ := os.ReadDir(".")
	switch hint := suggest.Hint(filepath.Base(path), siblings); {
	case hint != "":
		return hint
	case !l.cfg.Command.NeedsDefinition() && filepath.Ext(path) == "":
		return " To name a job by its ID, use job-id."
	case l.cfg.Action && len(checkout) == 0:
		return " The workspace is empty: run actions/checkout first."
	case l.cfg.Action && filepath.IsAbs(path):
		return " A container action sees the workspace at another path, so use a relative one."
	}
	return " Check the path, and working-directory."
}

// findJobs returns the job files of a download, and where their file() starts:
// in the directory that the address names, or else at the top.
func (l *loader) findJobs(address string, download *artifact.Download) (dir string, files []string) {
	matches, _ := filepath.Glob(download.Selected)
	if len(matches) != 1 || !isDir(matches[0]) {
		dir, files = download.Root, slices.DeleteFunc(matches, isDir)
	} else {
		dir = matches[0]
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := entry.Name()
			if !entry.IsDir() && (len(entries) == 1 || slices.ContainsFunc([]string{".nomad", ".nomad.hcl", ".nomad.json"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })) {
				files = append(files, filepath.Join(dir, name))
			}
		}
	}
	if len(files) == 0 {
		l.refuse(result.CodeJobFile, result.Place{}, `job %s holds no such file, or no *.nomad, *.nomad.hcl or *.nomad.json. Name the file after "//", as in …//jobs/web.hcl.`, address)
	}
	return dir, files
}

// remoteName leaves out the query, which may hold a secret.
func remoteName(address, file string) string {
	address, _, _ = strings.Cut(address, "?")
	if file = filepath.ToSlash(file); strings.HasSuffix(address, "/"+file) {
		return address
	}
	return address + " (" + file + ")"
}
