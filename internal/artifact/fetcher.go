package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/child"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Settings says how sources are fetched.
type Settings struct {
	// Executable is a program that calls Serve when given ChildCommand.
	Executable string
	// Environ is the runner's environment. Children get only a few names of it.
	Environ map[string]string
	// Credentials lists what children may use: "aws", "gcs", "netrc", "ssh".
	Credentials []string
	Limits      Limits
	Timeout     time.Duration
}

// Fetcher fetches each distinct source once, a few at a time. It is safe for
// concurrent use.
type Fetcher struct {
	settings Settings
	observer result.Observer
	slots    chan struct{}

	mu       sync.Mutex
	listings map[string]func() *listing
}

// NewFetcher returns a Fetcher that tells observer of progress and of secrets.
func NewFetcher(settings Settings, observer result.Observer) *Fetcher {
	return &Fetcher{settings: settings, observer: observer, slots: make(chan struct{}, 6), listings: map[string]func() *listing{}}
}

func (f *Fetcher) list(ctx context.Context, req request) *listing {
	key := fmt.Sprint(req)
	f.mu.Lock()
	once, ok := f.listings[key]
	if !ok {
		once = sync.OnceValue(func() *listing {
			l, dir := f.fetch(ctx, req)
			removeAll(dir)
			return l
		})
		f.listings[key] = once
	}
	f.mu.Unlock()
	return once()
}

func unverified(format string, args ...any) *listing {
	return &listing{Failure: &failure{Code: result.CodeArtifactUnverified, Message: fmt.Sprintf(format, args...)}}
}

// fetch runs one child. The caller removes dir.
func (f *Fetcher) fetch(ctx context.Context, req request) (l *listing, dir string) {
	if missing := f.settings.missingCredentials(req); missing != "" {
		return unverified("it needs cloud credentials. To use the runner's, set artifact-credentials to %s", missing), ""
	}
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	case <-ctx.Done():
		return unverified("the run ended first"), ""
	}
	dir, err := os.MkdirTemp("", "nomad-deploy-")
	if err != nil {
		return unverified("there is no scratch directory (%v)", err), ""
	}
	req.Dir = dir
	childCtx, cancel := context.WithTimeout(ctx, f.settings.Timeout)
	defer cancel()
	l, err = f.runChild(childCtx, req)
	switch {
	case ctx.Err() != nil:
		l = unverified("the run ended first")
	case l == nil && childCtx.Err() != nil:
		l = unverified("fetching it took longer than our own limit of %s. Raise artifact-timeout", f.settings.Timeout)
	case l == nil:
		l = unverified("the download process failed (%v)", err)
	}
	return l, dir
}

func (f *Fetcher) runChild(ctx context.Context, req request) (*listing, error) {
	program := child.Program{Executable: f.settings.Executable, Command: ChildCommand, Dir: req.Dir, StartsOthers: true}
	program.Env = f.settings.grant(&req)
	process, err := program.Start(ctx)
	if err != nil {
		return nil, err
	}
	defer process.KillAfter(ctx)()
	err = json.NewEncoder(process).Encode(req)
	var m message
	told := time.Now()
	for messages := json.NewDecoder(process); m.Listing == nil && messages.Decode(&m) == nil; {
		if m.Listing == nil && time.Since(told) > 5*time.Second {
			told = time.Now()
			f.observer.Event(result.Event{Text: fmt.Sprintf("fetching %s: %s so far", req.URL, result.Size(m.Bytes)), Transient: true})
		}
	}
	return m.Listing, errors.New(process.Stop(err).Cause)
}

// removeAll also removes what an archive made unreadable or read-only.
func removeAll(dir string) {
	if dir == "" || os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
