package nomadtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

// server is one of the programs around Nomad, running on loopback with its files in a directory of its own.
type server struct {
	// Address is the URL of its API.
	Address string
	// Token may do anything. It is empty for a Consul without ACLs.
	Token string

	program string
	dir     string
	ports   *Ports
	process
}

func newServer(program string) (*server, error) {
	if _, err := exec.LookPath(program); err != nil {
		return nil, fmt.Errorf("this test needs %s, which CONTRIBUTING.md says how to install: %w", program, err)
	}
	dir, err := os.MkdirTemp("", program)
	if err != nil {
		return nil, err
	}
	ports := ReservePorts()
	return &server{
		Address: fmt.Sprintf("http://127.0.0.1:%d", ports.First),
		program: program, dir: dir, ports: ports,
	}, nil
}

// start returns once isReady has no error. If it fails, it has stopped the server.
func (s *server) start(ctx context.Context, args []string, isReady func() error) error {
	err := s.launch(s.dir, s.program, args)
	if err == nil {
		err = s.await(ctx, isReady)
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.Stop()
		return fmt.Errorf("starting %s: %w\n%s", s.program, err, log)
	}
	return nil
}

// Call sends a request with Token to a path such as "/v1/kv/name", and decodes the reply unless that is nil.
func (s *server) Call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.Address+path, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(text, reply)
}

// Stop ends the server and removes its files.
func (s *server) Stop() {
	s.kill()
	_ = os.RemoveAll(s.dir)
	s.ports.Release()
}
