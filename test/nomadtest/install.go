// Package nomadtest starts real Nomad agents on loopback, and a proxy that
// injects faults, for the tests, the benchmarks and the demo.
package nomadtest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

// The versions of Nomad that the project is tested with.
const (
	Current = "1.11.3"
	Older   = "1.9.7"
	Oldest  = "1.7.7"
)

// Binary returns a nomad program of exactly this version: from the cache, else
// from PATH, else installed into the cache by micromamba or from HashiCorp.
func Binary(ctx context.Context, want string) (string, error) {
	userCache, _ := os.UserCacheDir()
	cache := cmp.Or(os.Getenv("NOMAD_DEPLOY_CACHE"), filepath.Join(cmp.Or(userCache, os.TempDir()), "nomad-deploy"))
	cached := filepath.Join(cache, "nomad-"+want)
	if _, err := os.Stat(cached); err == nil {
		return cached, nil
	}
	if path, err := exec.LookPath("nomad"); err == nil {
		if out, err := exec.CommandContext(ctx, path, "version").Output(); err == nil && strings.HasPrefix(string(out), "Nomad v"+want+"\n") {
			return path, nil
		}
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// Several test packages may get here at once, so the last step is a rename.
	staging, err := os.MkdirTemp(cache, "staging-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	fmt.Fprintf(os.Stderr, "Getting Nomad %s into %s\n", want, cache)
	var path string
	if _, missing := exec.LookPath("micromamba"); missing == nil {
		path, err = fromConda(ctx, want, staging)
	} else {
		path, err = Release{}.Download(ctx, want, staging)
	}
	if err != nil {
		return "", fmt.Errorf("getting Nomad %s (or put it at %s yourself): %w", want, cached, err)
	}
	return cached, os.Rename(path, cached)
}

func fromConda(ctx context.Context, want, dir string) (string, error) {
	prefix := filepath.Join(dir, "env")
	if out, err := exec.CommandContext(ctx, "micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "nomad="+want).CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w\n%s", err, out)
	}
	return filepath.Join(prefix, "bin", "nomad"), nil
}

// Release is a site laid out like HashiCorp's. The zero Release is that one.
type Release struct{ URL, PublicKey string }

// Download puts nomad into dir, after verifying the signature of the list of
// checksums, and the archive's checksum in it.
func (r Release) Download(ctx context.Context, want, dir string) (string, error) {
	parsed, err := version.NewVersion(want)
	if err != nil {
		return "", err
	}
	source := &releases.ExactVersion{Product: product.Nomad, Version: parsed, InstallDir: dir, ApiBaseURL: r.URL, ArmoredPublicKey: r.PublicKey, Timeout: downloadLimit}
	return source.Install(ctx)
}

const downloadLimit = 10 * time.Minute
