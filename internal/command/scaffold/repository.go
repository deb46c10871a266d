package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

// repository is what git knows of the folder in which init runs.
type repository struct {
	root, defaultBranch string
	// origin is the URL of the remote of that name, or empty.
	origin string
	// files are in or below the folder, and not ignored. Their paths start at root.
	files []string
	// foreign has those in folders of other people's code, of examples or of tests.
	foreign []string
}

func openRepository(ctx context.Context, dir string) (repository, error) {
	git := func(args ...string) (string, error) {
		out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
		if failure, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New(strings.TrimSpace(string(failure.Stderr)))
		}
		return strings.TrimSuffix(string(out), "\n"), err
	}
	root, err := git("rev-parse", "--show-toplevel")
	if err != nil {
		return repository{}, fmt.Errorf("init needs git and a repository (%w). Run it in a clone, or after `git init`.", err)
	}
	prefix, prefixErr := git("rev-parse", "--show-prefix")
	listing, listErr := git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err := errors.Join(prefixErr, listErr); err != nil {
		return repository{}, fmt.Errorf("git cannot list the files: %w.", err)
	}

	// Each of these is empty where git has no answer.
	ofOrigin, _ := git("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
	usual, _ := git("for-each-ref", "--count=1", "--format=%(refname:lstrip=-1)",
		"refs/heads/main", "refs/heads/master", "refs/remotes/origin/main", "refs/remotes/origin/master")
	current, _ := git("branch", "--show-current")
	origin, _ := git("config", "remote.origin.url")
	repo := repository{root: root, origin: origin, defaultBranch: cmp.Or(strings.TrimPrefix(ofOrigin, "origin/"), usual, current, "main")}

	for _, file := range slices.Compact(slices.Sorted(strings.SplitSeq(listing, "\x00"))) {
		if slices.ContainsFunc(strings.Split(path.Dir(file), "/"), isForeignFolder) {
			repo.foreign = append(repo.foreign, prefix+file)
		} else {
			repo.files = append(repo.files, prefix+file)
		}
	}
	return repo, nil
}

var notInReleaseName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

const longestReleaseName = 40

// releaseName prefers the name at origin, which is the same in every clone.
func (r repository) releaseName() string {
	location := strings.ReplaceAll(cmp.Or(r.origin, r.root), ":", "/")
	name := strings.TrimSuffix(path.Base(location), ".git")
	name = strings.Trim(notInReleaseName.ReplaceAllString(name, "-"), "-_")
	return cmp.Or(name[:min(len(name), longestReleaseName)], "jobs")
}

func isForeignFolder(name string) bool {
	return slices.Contains([]string{
		"vendor", "node_modules", "third_party", "third-party", ".terraform", ".terragrunt-cache", ".venv",
		"example", "examples", "testdata", "fixtures", "archive", "archived", "deprecated",
	}, strings.ToLower(name))
}

// manifests returns those nearest to the root first.
func (r repository) manifests() []string {
	found := slices.DeleteFunc(slices.Clone(r.files), func(file string) bool {
		isNamedSo := path.Base(file) == config.DefaultManifest || path.Base(file) == "nomad-deploy.yaml"
		return !isNamedSo || strings.Contains(file, ".github/workflows/")
	})
	slices.SortStableFunc(found, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return found
}
