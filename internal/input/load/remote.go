package load

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// remoteJobs downloads an address, and parses the job files in it.
func (r fileReader) remoteJobs(ctx context.Context, address string, parser jobParser) ([]*jobspec.Spec, result.Findings) {
	download, findings := r.sources.Fetcher.Download(ctx, address)
	if download == nil {
		return nil, findings
	}
	defer download.Remove()

	dir, paths := jobFilesOf(download)
	if len(paths) == 0 {
		return nil, append(findings, result.Errorf(result.CodeJobFile,
			`job %s holds no such file, or no *.nomad, *.nomad.hcl or *.nomad.json. Name the file after "//", as in …//jobs/web.hcl.`, address))
	}
	var files []file
	for _, path := range paths {
		source, readFindings := r.read(ctx, "job file", "", path)
		findings = append(findings, readFindings...)
		if !readFindings.Refused() {
			name, _ := filepath.Rel(download.Root, path)
			files = append(files, file{remoteName(address, name), source.data, source.dir})
		}
	}
	parser.vars.Root, parser.vars.Dir = download.Root, dir
	specs, parseFindings := parser.parse(ctx, files)
	for _, spec := range specs {
		spec.NameFilesRead(func(path string) string {
			name, _ := filepath.Rel(download.Root, path)
			return remoteName(address, name)
		})
	}
	return specs, append(findings, parseFindings...)
}

// jobFilesOf returns the job files of a download, and where their file() starts:
// in the directory that the address names, or else at the top.
func jobFilesOf(download *artifact.Download) (dir string, paths []string) {
	matches, _ := filepath.Glob(download.Selected)
	namesDirectory := len(matches) == 1 && isDir(matches[0])
	if !namesDirectory {
		return download.Root, slices.DeleteFunc(matches, isDir)
	}
	dir = matches[0]
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		isJob := len(entries) == 1 || hasJobExtension(entry.Name())
		if isJob && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return dir, paths
}

func hasJobExtension(name string) bool {
	return slices.ContainsFunc([]string{".nomad", ".nomad.hcl", ".nomad.json"}, func(extension string) bool {
		return strings.HasSuffix(name, extension)
	})
}

// remoteName names a downloaded file. It leaves out the query, which may hold a secret.
func remoteName(address, file string) string {
	address, _, _ = strings.Cut(address, "?")
	file = filepath.ToSlash(file)
	if strings.HasSuffix(address, "/"+file) {
		return address
	}
	return address + " (" + file + ")"
}
