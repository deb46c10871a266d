package nomadtest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// Prometheus is a running prometheus process.
type Prometheus struct{ *server }

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
  - job_name: tasks
    http_sd_configs: [{url: %q, refresh_interval: 1s}]
`

// StartPrometheus runs the prometheus on PATH, on loopback. It scrapes the targets
// that a URL lists, as its HTTP service discovery wants them. The caller must Stop it.
func StartPrometheus(ctx context.Context, targets string) (*Prometheus, error) {
	s, err := newServer("prometheus")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(s.dir, "prometheus.yml")
	if err := os.WriteFile(file, fmt.Appendf(nil, prometheusConfig, targets), 0o600); err != nil {
		s.Stop()
		return nil, err
	}
	args := []string{
		"--config.file=" + file, "--storage.tsdb.path=" + filepath.Join(s.dir, "data"),
		fmt.Sprintf("--web.listen-address=127.0.0.1:%d", s.ports.First),
	}
	err = s.start(ctx, args, func() error { return s.Call(ctx, http.MethodGet, "/api/v1/query?query=1", "", nil) })
	if err != nil {
		return nil, err
	}
	return &Prometheus{s}, nil
}
