package nomadtest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// Registry is a running docker-registry process, on plain HTTP.
type Registry struct {
	*server
	// Host is the address as it starts an image's name.
	Host  string
	login authn.Basic
}

const registryConfig = `
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q}
`

// StartRegistry runs the docker-registry on PATH. With a password, it serves only that user. The caller must Stop it.
func StartRegistry(ctx context.Context, user, password string) (*Registry, error) {
	s, err := newServer("docker-registry")
	if err != nil {
		return nil, err
	}
	r := &Registry{server: s, Host: fmt.Sprintf("127.0.0.1:%d", s.ports.First), login: authn.Basic{Username: user, Password: password}}
	file := filepath.Join(s.dir, "registry.yml")
	if err := r.writeSettings(file); err != nil {
		s.Stop()
		return nil, err
	}
	// The front page needs no login.
	err = s.start(ctx, []string{"serve", file}, func() error { return s.Call(ctx, http.MethodGet, "/", "", nil) })
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Registry) writeSettings(file string) error {
	settings := fmt.Sprintf(registryConfig, filepath.Join(r.dir, "data"), r.Host)
	if r.login.Password != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(r.login.Password), bcrypt.MinCost)
		if err != nil {
			return err
		}
		users := filepath.Join(r.dir, "htpasswd")
		if err := os.WriteFile(users, fmt.Appendf(nil, "%s:%s\n", r.login.Username, hash), 0o600); err != nil {
			return err
		}
		settings += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", users)
	}
	return os.WriteFile(file, []byte(settings), 0o600)
}

// Push stores an image or an index under a repository and tag, such as web:1.0.
func (r *Registry) Push(ctx context.Context, tagged string, content remote.Taggable) error {
	tag, err := name.NewTag(r.Host + "/" + tagged)
	if err != nil {
		return err
	}
	return remote.Push(tag, content, remote.WithAuth(&r.login), remote.WithContext(ctx))
}
