// Package checkout asks git what files hold in the commit that is checked out.
package checkout

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Committed returns, by the paths as given, what HEAD has for each file. It leaves out
// a file that HEAD lacks. Where git is missing or fails, that is every file.
func Committed(ctx context.Context, paths []string) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	byRepository := map[string][]file{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if root, name, isInRepository := locate(path); isInRepository {
			byRepository[root] = append(byRepository[root], file{path, name})
		}
	}
	texts := map[string]string{}
	for root, files := range byRepository {
		replies := bufio.NewReader(bytes.NewReader(catFiles(ctx, root, files)))
		for _, f := range files {
			if text, isCommitted := nextBlob(replies); isCommitted {
				texts[f.path] = text
			}
		}
	}
	return texts
}

// Head returns the commit that is checked out around a folder. It is "" where there is no repository, or no git.
func Head(dir string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	root := repositoryAround(dir)
	if err != nil || root == "" {
		return ""
	}
	commit, _ := gitIn(ctx, root, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	return strings.TrimSpace(string(commit))
}

// IsUnchanged reports whether the file at path holds the text that Committed has returned for it.
func IsUnchanged(path, committed string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := os.ReadFile(path)
	// Git may change the ends of lines when it checks a file out.
	return err == nil && strings.ReplaceAll(string(data), "\r\n", "\n") == strings.ReplaceAll(committed, "\r\n", "\n")
}

// file has a path as the caller knows it, and the name that its repository has for it.
type file struct{ path, name string }

// locate finds the nearest repository around a file, which may be a submodule.
func locate(path string) (root, name string, isInRepository bool) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	// Git takes one name a line.
	if err != nil || strings.ContainsAny(path, "\r\n") {
		return "", "", false
	}
	root = repositoryAround(filepath.Dir(path))
	name, err = filepath.Rel(root, path)
	return root, filepath.ToSlash(name), root != "" && err == nil
}

// repositoryAround returns the top of the nearest repository that has an absolute folder, or "".
func repositoryAround(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// gitIn trusts a repository of another user, as a container action's workspace is. That is safe for
// cat-file and rev-parse, which run no hook and no filter, and are kept from fetching what a partial clone lacks.
func gitIn(ctx context.Context, root string, args ...string) *exec.Cmd {
	git := exec.CommandContext(ctx, "git", append([]string{"-C", root, "-c", "safe.directory=" + filepath.ToSlash(root)}, args...)...)
	git.Env = append(git.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	return git
}

func catFiles(ctx context.Context, root string, files []file) []byte {
	var names strings.Builder
	for _, f := range files {
		fmt.Fprintf(&names, "HEAD:%s\n", f.name)
	}
	git := gitIn(ctx, root, "cat-file", "--batch")
	git.Stdin = strings.NewReader(names.String())
	replies, _ := git.Output() // What it has answered before a failure still holds.
	return replies
}

// nextBlob reads one reply of cat-file: "NAME missing", or else "ID TYPE SIZE", the content and a line break.
func nextBlob(replies *bufio.Reader) (text string, isBlob bool) {
	header, _ := replies.ReadString('\n')
	var id, kind string
	var size int
	if _, err := fmt.Sscanf(header, "%x %s %d\n", &id, &kind, &size); err != nil {
		return "", false
	}
	content := make([]byte, size+len("\n"))
	_, err := io.ReadFull(replies, content)
	return string(content[:size]), err == nil && kind == "blob"
}
