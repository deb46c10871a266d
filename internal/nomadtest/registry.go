package nomadtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// Registry is a running docker-registry process, on plain HTTP.
type Registry struct {
	// Host is the address as it starts an image's name.
	Host  string
	login authn.Basic
	ports *Ports
	cmd   *exec.Cmd
}

const registryConfig = `
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q}
`

// StartRegistry keeps its files in dir. With a password, it serves only that user. The caller must Stop it.
func StartRegistry(dir, user, password string) (*Registry, error) {
	r := &Registry{login: authn.Basic{Username: user, Password: password}, ports: ReservePorts()}
	r.Host = fmt.Sprintf("127.0.0.1:%d", r.ports.First)
	settings := fmt.Sprintf(registryConfig, filepath.Join(dir, "data"), r.Host)
	var err error
	if password != "" {
		users := filepath.Join(dir, "htpasswd")
		hash, hashErr := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		err = errors.Join(hashErr, os.WriteFile(users, []byte(user+":"+string(hash)+"\n"), 0o600))
		settings += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", users)
	}
	file := filepath.Join(dir, "registry.yml")
	r.cmd = exec.Command("docker-registry", "serve", file)
	if err = errors.Join(err, os.WriteFile(file, []byte(settings), 0o600), r.cmd.Start()); err == nil {
		err = r.awaitReady()
	}
	if err != nil {
		r.Stop()
		return nil, fmt.Errorf("starting docker-registry: %w", err)
	}
	return r, nil
}

func (r *Registry) awaitReady() (err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var conn net.Conn
		if conn, err = net.Dial("tcp", r.Host); err == nil {
			return conn.Close()
		}
	}
	return err
}

// Push stores an image or an index under a repository and tag, such as web:1.0.
func (r *Registry) Push(ctx context.Context, tagged string, content remote.Taggable) error {
	tag, err := name.NewTag(r.Host + "/" + tagged)
	if err != nil {
		return err
	}
	return remote.Push(tag, content, remote.WithAuth(&r.login), remote.WithContext(ctx))
}

// Stop ends the registry.
func (r *Registry) Stop() {
	if r.cmd.Process != nil {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
	}
	r.ports.Release()
}
